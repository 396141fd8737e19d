// Choosing and launching an instance of the reduce kernel.
#include "cuda/contraction/reduce.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace reduce;

constexpr KernelTemplate kKernel{"cuda/contraction/reduce.cuh", "reduce::reduce_kernel"};

// The kernel's integer parameters.
struct Variant {
  int side, width, batch;
};

template <class T, class Index>
void launch_reduce(const Job& job, const Variant& variant, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m.innermost(), n = plan.n.innermost();
  const int side = variant.side;
  const int64_t row_tiles = ceil_div(m.size, side), tiles = row_tiles * ceil_div(n.size, side);
  const int64_t teams = plan.batch.count() * plan.parts * tiles;
  // The shuffles at the end cost as much as a few terms, so short sums get small teams.
  const int64_t terms_per_lane = side > 1 ? 16 : variant.batch * variant.width;
  int team_shift = 2;
  while (team_shift < 5 && (terms_per_lane << team_shift) < plan.part_length) ++team_shift;

  ReduceJob<T, Index> arguments{{job, partials},
                                Indexer<Index, 3>(plan.batch),
                                Indexer<Index, 2>(plan.k),
                                Divisor<Index>(tiles),
                                Divisor<Index>(plan.parts),
                                Index(teams),
                                team_shift,
                                int(m.size),
                                int(n.size),
                                int(row_tiles),
                                {},
                                {}};
  std::copy_n(m.stride.begin(), 3, arguments.m_stride);
  std::copy_n(n.stride.begin(), 3, arguments.n_stride);
  launch<T, Index>(kKernel, Values::of(variant),
                   {ceil_div(teams << team_shift, kThreads), kThreads}, runtime, arguments);
}

template <class T>
Variant variant_for(const Job& job) {
  const Plan& plan = job.plan;
  constexpr int width = kWidest<T>;
  const bool packable = plan.is_specialised && is_packable<T>(plan, plan.k, kX, job.x, width) &&
                        is_packable<T>(plan, plan.k, kY, job.y, width);
  if (plan.m.count() * plan.n.count() == 1)
    return packable ? Variant{1, width, sizeof(T) < 4 ? 2 : 4} : Variant{1, 1, 8};
  return {4, 1, sizeof(T) <= 4 ? 4 : 1};
}

}  // namespace

void contract_reduce(const Job& job, void* partials, const Runtime& runtime) {
  visit_types(job.plan, [&](auto element, auto index) {
    using T = decltype(element);
    launch_reduce<T, decltype(index)>(job, variant_for<T>(job), partials, runtime);
  });
}

}  // namespace paddle_ops::cuda
