// The kernel finds for itself which matrices are nearly singular, so the host never has to look.
#pragma once

#include "cuda/linalg/batch.cuh"
#include "math/linalg/cofactor_change.h"

namespace paddle_ops::cuda::cofactors {

using namespace linalg;

constexpr int kMostThreads = 256;

struct BlockTeam {
  int rank, size;
#ifdef __CUDACC__
  __device__ void sync() const { __syncthreads(); }
#endif
};

struct ChangeJob {
  DeviceBatch batch;
  char* scratch;  // without it, a block works in shared memory
};

#ifdef __CUDACC__

template <class A, int N>
__global__ void expanded_kernel(const __grid_constant__ DeviceBatch batch) {
  if (own_item() < batch.count) expand_cofactor_change<N>(MatrixPair<A>(batch.item(own_item())));
}

template <class A>
__global__ void __launch_bounds__(kMostThreads)
    change_kernel(const __grid_constant__ ChangeJob given) {
  using Change = CofactorChange<A, BlockTeam>;
  const int64_t n = given.batch.job.inputs[0].rows;
  char* const memory =
      given.scratch ? given.scratch + blockIdx.x * Change::bytes(n) : dynamic_shared<char>();
  Change change(n, memory, {int(threadIdx.x), int(blockDim.x)});
  for (int64_t matrix = blockIdx.x; matrix < given.batch.count; matrix += gridDim.x)
    change.run(given.batch.item(matrix));
}

#endif

}  // namespace paddle_ops::cuda::cofactors
