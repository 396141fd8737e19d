// Choosing and launching an instance of the widened kernel.
#include "cuda/contraction/widened.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace widened;

constexpr KernelTemplate kKernel{"cuda/contraction/widened.cuh", "widened::widened_kernel"};

template <class T>
void launch_widened(const Job& job, int rows, int columns, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  // Any instance reads any layout, but only the one that matches reads it in wide accesses.
  const bool x_along_k = !plan.is_specialised || runs_along_k(plan, kX);
  const bool y_along_k = plan.is_specialised && runs_along_k(plan, kY);
  const WidenedJob<T> arguments{
      {job, partials},
      {plan, rows, columns},
      {is_packable<T>(plan, x_along_k ? plan.k : plan.m, kX, job.x, kWidest<T>),
       is_packable<T>(plan, y_along_k ? plan.k : plan.n, kY, job.y, kWidest<T>),
       is_packable<T>(plan, plan.n, kOut, job.out, kWidest<T>)}};
  launch<T>(kKernel, {rows, columns, x_along_k, y_along_k},
            {arguments.blocks.count, threads_for<T>(rows, columns), plan.parts}, runtime,
            arguments);
}

template <class T>
void launch_fitting(const Job& job, void* partials, const Runtime& runtime) {
  constexpr int width = kSide / kParts<T>;
  const int64_t m = job.plan.m.count(), n = job.plan.n.count() * kParts<T>;
  const auto launch_block = [&](int down, int across) {
    launch_widened<T>(job, down * kSide, across * width, partials, runtime);
  };
  if (!job.plan.is_specialised) return launch_block(1, 1);
  if (std::min(m, n) > kSide) return launch_block(2, 2);
  if (std::max(m, n) <= 2 * kSide) return launch_block(1, 1);
  m > n ? launch_block(4, 1) : launch_block(1, 4);
}

}  // namespace

void contract_widened(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_floating_point_v<Real<T> >)
      launch_fitting<T>(with_n_innermost(job), partials, runtime);
  });
}

}  // namespace paddle_ops::cuda
