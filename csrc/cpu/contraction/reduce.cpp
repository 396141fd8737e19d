// The reduce kernel: the lanes share a long sum that has few results. No lane adds more than
// about kBlockTerms terms before its sum joins a Total, so the error hardly grows with the length.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/plane_product.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int64_t kBlockTerms = 32;

// Each lane takes one term of the sum: an outer product, or a product over a short inner axis of k.
template <class T>
void reduce_matrices(const Job& job, void* partials, int64_t begin, int64_t end,
                     const Runtime& runtime) {
  using W = Wide<T>;
  const Plan& plan = job.plan;
  const Axis m = plan.m.innermost(), n = plan.n.innermost();
  Axes terms = plan.k;
  const bool nested = terms.rank() > 1 && terms.innermost().size < kFullLanes;
  const Axis inner = nested ? terms.remove(terms.rank() - 1) : Axis{1, {}};
  const Axis lane = terms.innermost();
  const Runs x_runs({m.size, m.stride[kX]}, {inner.size, inner.stride[kX]});
  const Runs y_runs({inner.size, inner.stride[kY]}, {n.size, n.stride[kY]});
  const int64_t outputs = m.size * n.size, moving = x_runs.elements() + y_runs.elements();
  const int64_t groups = std::clamp<int64_t>(2 * kBlockBytes / sizeof(W) / moving, 1, kBlockTerms);

  Workspace<W> space(runtime, groups * moving + outputs);
  W* const sums = space.data() + groups * moving;
  Workspace<Total<Acc<T>>> totals(runtime, outputs);
  for_each_sum(plan, begin, end, [&](const Offsets& at, int64_t part, int64_t first, int64_t last) {
    std::fill_n(totals.data(), outputs, Total<Acc<T>>{});
    int64_t pending = 0;  // groups in `sums`
    const auto flush = [&] {
      for (int64_t i = 0; i < outputs; ++i) totals.data()[i].add(sum_lanes(sums[i]));
      pending = 0;
    };
    const auto add_block = [&](const Offsets& k_at, int64_t count) {
      const auto x = stage(space.data(), static_cast<const T*>(job.x) + at[kX] + k_at[kX], x_runs,
                           lane.stride[kX], count, plan.conjugate[kX]);
      const auto y = stage(space.data() + groups * x_runs.elements(),
                           static_cast<const T*>(job.y) + at[kY] + k_at[kY], y_runs,
                           lane.stride[kY], count, plan.conjugate[kY]);
      // The block's vectors of terms play the part of K, so each result stays in a register.
      const int64_t staged = ceil_div(count, kLanes<T>);
      for (int64_t k = 0; k < inner.size; ++k)
        multiply<W>({sums, n.size, 1, 0},
                    {x.planes + k * x.column_step, x.row_step, x.group_step, 0},
                    {y.planes + k * y.row_step, y.group_step, y.column_step, 0},
                    {1, m.size, n.size, staged}, pending || k);
      if ((pending += staged) >= kBlockTerms) flush();
    };
    for_each_run(terms, first / inner.size, last / inner.size, groups * kLanes<T>, add_block);
    if (pending) flush();
    with_destination<T>(job, partials, part, [&](auto* out, auto alpha) {
      using Stored = std::remove_pointer_t<decltype(out)>;
      for (int64_t i = 0; i < m.size; ++i)
        for (int64_t j = 0; j < n.size; ++j)
          out[at[kOut] + i * m.stride[kOut] + j * n.stride[kOut]] =
              narrow<Stored>(scaled(totals.data()[i * n.size + j].value(), alpha));
    });
  });
}

}  // namespace

void contract_reduce(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const int64_t m = plan.m.count(), n = plan.n.count();
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const double cycles =
        kParts<T> * plan.part_length * (kParts<T> * m * n + 2.0 * (m + n)) / kLanes<T>;
    share(runtime, plan.batch.count() * plan.parts, cycles, [&](int64_t begin, int64_t end) {
      reduce_matrices<T>(job, partials, begin, end, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
