// Launching the kernels that come before and after ATen's LU.
#include "cuda/linalg/lu/around_aten.cuh"

#include "cuda/linalg/lu/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace around_aten;

template <class A>
void launch_over(const char* kernel, int64_t blocks, const AtenJob& work, const Runtime& runtime) {
  const Plan& plan = work.job.plan;
  launch<A>({"cuda/linalg/lu/around_aten.cuh", kernel}, {},
            {plan.batch.count() * blocks, kWarps * kWarp}, runtime,
            AroundJob<A>{Matrices<A>(work.job), Indexer<int64_t, 1>(plan.batch),
                         static_cast<A*>(work.factors), work.exponents, work.pivots,
                         static_cast<const A*>(work.inverses), int(blocks)});
}

}  // namespace

void before_aten_lu(const AtenJob& work, const Runtime& runtime) {
  visit_inexact(work.job.plan.dtype, [&](auto element) {
    using A = Acc<decltype(element)>;
    launch_over<A>("around_aten::measure_rows", ceil_div(work.job.plan.n, kWarps), work, runtime);
    launch_over<A>("around_aten::scale_columns", ceil_div(work.job.plan.n, kWarp), work, runtime);
  });
}

void after_aten_lu(const AtenJob& work, const Runtime& runtime) {
  visit_inexact(work.job.plan.dtype, [&](auto element) {
    launch_over<Acc<decltype(element)>>("around_aten::finish",
                                        work.job.gradient ? ceil_div(work.job.plan.n, kWarps) : 1,
                                        work, runtime);
  });
}

}  // namespace paddle_ops::cuda
