// The kernel finds for itself which matrices are nearly singular, so the host never has to look.
#include "cuda/linalg/batch.cuh"
#include "math/linalg/cofactor_change.h"

namespace paddle_ops::cuda {
namespace {

using namespace linalg;

constexpr int kMostThreads = 256;
constexpr int64_t kMostScratchBytes = 32 << 20;

template <class A, int N>
__global__ void expanded_kernel(const __grid_constant__ DeviceBatch batch) {
  if (own_item() < batch.count) expand_cofactor_change<N>(MatrixPair<A>(batch.item(own_item())));
}

struct BlockTeam {
  int rank, size;
  __device__ void sync() const { __syncthreads(); }
};

struct ChangeJob {
  DeviceBatch batch;
  char* scratch;  // without it, a block works in shared memory
};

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

template <class A>
void launch_change(const BatchJob& job, const Runtime& runtime) {
  const int64_t n = job.inputs[0].rows, count = job.batch.count();
  if (n <= kLargestExpanded)
    return with_constant<kLargestExpanded>(n, [&](auto size) {
      launch_for_each_item(expanded_kernel<A, decltype(size)::value>, job, runtime);
    });
  const int64_t bytes = CofactorChange<A, BlockTeam>::bytes(n);
  const bool fits = bytes <= largest_shared_bytes(runtime);
  const int64_t blocks = std::min(count, fits ? 1 << 16 : ceil_div(kMostScratchBytes, bytes));
  const Scratch<char> scratch(runtime, fits ? 0 : blocks * bytes);
  const int threads = std::min<int64_t>(kMostThreads, round_up(n, kWarp));
  launch(change_kernel<A>, {blocks, threads, 1, size_t(fits ? bytes : 0)}, runtime,
         ChangeJob{DeviceBatch(job), scratch.data()});
}

void change_cofactors(const BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype,
                [&](auto element) { launch_change<Acc<decltype(element)>>(job, runtime); });
}

}  // namespace

PADDLE_OPS_FAMILY(linalg::Kernels, cofactor_change){"cuda", change_cofactors};

}  // namespace paddle_ops::cuda
