// Launching the points kernel.
#include "cuda/contraction/points.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace points;

constexpr KernelTemplate kKernel{"cuda/contraction/points.cuh", "points::points_kernel"};

}  // namespace

void contract_points(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  const Plan& plan = job.plan;
  const Axis run = plan.batch.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  Axes threads = plan.batch;
  threads[threads.rank() - 1] = run.in_steps_of(kPoints);
  launch(kKernel, {}, {ceil_div(threads.count(), kThreads), kThreads}, runtime,
         PointsJob{static_cast<const float*>(job.x), static_cast<const float*>(job.y),
                   static_cast<float*>(job.out), float(plan.alpha), Indexer<int32_t, 2>(threads),
                   int(threads.count()), int(k.stride[kY]), int(n.stride[kY])});
}

}  // namespace paddle_ops::cuda
