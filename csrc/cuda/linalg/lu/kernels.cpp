// Running the kernel that a plan names, and the careful one after the small one.
#include "cuda/linalg/lu/kernels.h"

#include "core/backend.h"
#include "cuda/linalg/lu/careful.cuh"

namespace paddle_ops::cuda {
namespace {

using namespace careful;

constexpr KernelTemplate kKernel{"cuda/linalg/lu/careful.cuh", "careful::careful_kernel"};

template <class A>
void launch_careful(const Job& job, bool only_marked, const Runtime& runtime) {
  const int64_t n = job.plan.n, count = job.plan.batch.count();
  // Marks are rare, so a block looks through many.
  const int64_t per_block = ceil_div(count, only_marked ? 2048 : 1 << 20);
  const int threads =
      only_marked ? 128 : std::min<int64_t>(kMostThreads, kWarp * ceil_div(n, count < 256 ? 3 : 6));
  const size_t bytes = CarefulFactorization<A, BlockTeam>::bytes(n);
  launch<A>(kKernel, {}, {ceil_div(count, per_block), threads, 1, bytes}, runtime,
            CarefulJob<A>{Matrices<A>(job), Indexer<int64_t, 1>(job.plan.batch), count, per_block,
                          only_marked});
}

}  // namespace

void factorize(const linalg::Job& job, const Runtime& runtime) {
  const bool only_marked = job.plan.kernel == Kernel::small;
  if (only_marked) factorize_small(job, runtime);
  visit_inexact(job.plan.dtype, [&](auto element) {
    launch_careful<Acc<decltype(element)>>(job, only_marked, runtime);
  });
}

int64_t largest_matrix(DType dtype, const Runtime& runtime) {
  const int64_t available = largest_shared_bytes(runtime);
  int64_t n = 0;
  visit_inexact(dtype, [&](auto element) {
    while (CarefulFactorization<Acc<decltype(element)>, careful::BlockTeam>::bytes(n + 1) <=
           available)
      ++n;
  });
  return n;
}

PADDLE_OPS_FAMILY(linalg::LuKernels, lu){"cuda", factorize, largest_matrix, before_aten_lu,
                                         after_aten_lu};

}  // namespace paddle_ops::cuda
