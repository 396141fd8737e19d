// The careful factorisation, with a block for each matrix. It is the medium kernel, and it also
// follows the small one, to redo the matrices that were marked: the host never needs to look.
#pragma once

#include "cuda/indexer.cuh"
#include "cuda/linalg/division.cuh"
#include "math/linalg/careful_lu.h"

namespace paddle_ops::cuda::careful {

using namespace linalg;

constexpr int kMostThreads = 1024;

struct BlockTeam {
  static constexpr int lanes = kWarp;
  int group, groups, lane;

#ifdef __CUDACC__
  __device__ void sync() const { __syncthreads(); }
  __device__ void sync_lanes() const { __syncwarp(); }
  __device__ bool any(bool flag) const { return __syncthreads_or(flag); }
  template <class Number, class Combine>
  __device__ Number across_lanes(Number value, Combine combine) const {
    return across_warp(value, combine);
  }
  template <class D>
  __device__ D divide(D value, D by, D inverse) const {
    return kIsComplex<D> ? divided(value, by) : divided_by_inverse(value, by, inverse);
  }
#endif
};

template <class A>
struct CarefulJob {
  Matrices<A> io;
  Indexer<int64_t, 1> batch;
  int64_t count, per_block;
  bool only_marked;
};

#ifdef __CUDACC__

template <class A>
__global__ void __launch_bounds__(kMostThreads)
    careful_kernel(const __grid_constant__ CarefulJob<A> job) {
  const BlockTeam team{int(threadIdx.x) / kWarp, int(blockDim.x) / kWarp, int(threadIdx.x) % kWarp};
  const int64_t begin = blockIdx.x * job.per_block,
                end = std::min(job.count, begin + job.per_block);
  const auto any_wanted = [&](int64_t first, int64_t last) {
    if (!job.only_marked) return true;
    Real<A> sum = 0;  // of sizes, so it is NaN only if one of them is
    job.io.with_stored([&](auto stored) {
      const auto* values = static_cast<const decltype(stored)*>(job.io.values);
#pragma unroll 8
      for (int64_t matrix = first + threadIdx.x; matrix < last; matrix += blockDim.x)
        sum += magnitude(widen(values[matrix]));
    });
    return team.any(sum != sum);
  };
  if (!any_wanted(begin, end)) return;
  CarefulFactorization<A, BlockTeam> careful(job.io, dynamic_shared<double>(), team);
  for (int64_t first = begin; first < end; first += kWarp) {
    const int64_t last = std::min(end, first + kWarp);
    if (!any_wanted(first, last)) continue;
    for (int64_t matrix = first; matrix < last; ++matrix)
      if (any_wanted(matrix, matrix + 1)) careful.run(matrix, job.batch(matrix)[0]);
  }
}

#endif

}  // namespace paddle_ops::cuda::careful
