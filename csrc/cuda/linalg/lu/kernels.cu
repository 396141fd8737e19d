// The careful factorisation, with a block for each matrix. It is the medium kernel, and it also
// follows the small one, to redo the matrices that were marked: the host never needs to look.
#include "core/backend.h"
#include "core/visit.h"
#include "cuda/linalg/lu/kernels.cuh"
#include "math/linalg/careful_lu.h"

namespace paddle_ops::cuda {
namespace {

using namespace linalg;

constexpr int kMostThreads = 1024;

struct BlockTeam {
  static constexpr int lanes = kWarp;
  int group, groups, lane;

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
};

template <class A>
struct CarefulJob {
  Matrices<A> io;
  Indexer<int64_t, 1> batch;
  int64_t count, per_block;
  bool only_marked;
};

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

template <class A>
void launch_careful(const Job& job, bool only_marked, const Runtime& runtime) {
  const int64_t n = job.plan.n, count = job.plan.batch.count();
  // Marks are rare, so a block looks through many.
  const int64_t per_block = ceil_div(count, only_marked ? 2048 : 1 << 20);
  const int threads =
      only_marked ? 128 : std::min<int64_t>(kMostThreads, kWarp * ceil_div(n, count < 256 ? 3 : 6));
  const size_t bytes = CarefulFactorization<A, BlockTeam>::bytes(n);
  launch(careful_kernel<A>, {ceil_div(count, per_block), threads, 1, bytes}, runtime,
         CarefulJob<A>{Matrices<A>(job), Indexer<int64_t, 1>(job.plan.batch), count, per_block,
                       only_marked});
}

}  // namespace

void factorize(const Job& job, const Runtime& runtime) {
  const bool only_marked = job.plan.kernel == Kernel::small;
  if (only_marked) factorize_in_registers(job, runtime);
  visit_inexact(job.plan.dtype, [&](auto element) {
    launch_careful<Acc<decltype(element)>>(job, only_marked, runtime);
  });
}

int64_t largest_matrix(DType dtype, const Runtime& runtime) {
  const int64_t available = largest_shared_bytes(runtime);
  int64_t n = 0;
  visit_inexact(dtype, [&](auto element) {
    while (CarefulFactorization<Acc<decltype(element)>, BlockTeam>::bytes(n + 1) <= available) ++n;
  });
  return n;
}

PADDLE_OPS_FAMILY(linalg::LuKernels, lu){"cuda", factorize, largest_matrix, before_aten_lu,
                                         after_aten_lu};

}  // namespace paddle_ops::cuda
