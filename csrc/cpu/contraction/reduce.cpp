// The reduce class: the lanes share out a long sum that has few results. No lane adds more than
// about kBlockTerms terms before its sum joins a Total, so the error hardly grows with the length.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/plane_product.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int64_t kBlockTerms = 32;
constexpr int64_t kShortRow = 128;
constexpr int kChains = 4;  // independent sums, to hide the latency of an addition

template <class T>
PADDLE_OPS_INLINE Acc<T> dot_block(const T* x, const T* y, int64_t count, const bool conjugate[2]) {
  constexpr int lanes = kLanes<T>;
  Wide<T> sums[kChains] = {};
  const auto add = [&](int chain, Wide<T> a, Wide<T> b) {
    sums[chain] =
        multiply_add(conjugate_if(conjugate[kX], a), conjugate_if(conjugate[kY], b), sums[chain]);
  };
  int64_t i = 0;
  for (; i + kChains * lanes <= count; i += kChains * lanes)
    unroll<kChains>(
        [&](auto chain) { add(chain, load(x + i + chain * lanes), load(y + i + chain * lanes)); });
  for (; i + lanes <= count; i += lanes) add(0, load(x + i), load(y + i));
  if (i < count) add(1, load(x + i, count - i), load(y + i, count - i));
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Both operands are contiguous along the sum, or one stands still, and there is one result.
template <class T>
PADDLE_OPS_KERNEL void reduce_rows(const Job& job, void* partials, int64_t begin, int64_t end) {
  constexpr int64_t block = kBlockTerms * kChains * kLanes<T>;
  const Plan& plan = job.plan;
  const bool one_block = plan.k.rank() == 1 && plan.part_length <= block;
  const Offsets along = plan.k.innermost().stride;
  T repeated[block];
  for_each_sum(plan, begin, end, [&](const Offsets& at, int64_t part, int64_t first, int64_t last) {
    Total<Acc<T>> total{};
    const auto add_block = [&](const Offsets& k_at, int64_t count) {
      const T* terms[] = {static_cast<const T*>(job.x) + at[kX] + k_at[kX],
                          static_cast<const T*>(job.y) + at[kY] + k_at[kY]};
      unroll<2>([&](int t) {
        if (along[t]) return;
        const Wide<T> still = splat(widen(*terms[t]));
        for (int64_t i = 0; i < count; i += kLanes<T>) store(repeated + i, still);
        terms[t] = repeated;
      });
      total.add(dot_block(terms[kX], terms[kY], count, plan.conjugate));
    };
    one_block ? add_block({first * along[kX], first * along[kY]}, last - first)
              : for_each_run(plan.k, first, last, block, add_block);
    with_destination<T>(job, partials, part, [&](auto* out, auto alpha) {
      using Stored = std::remove_pointer_t<decltype(out)>;
      out[at[kOut]] = narrow<Stored>(scaled(total.value(), alpha));
    });
  });
}

// Rows so short that adding up each one's lanes would take longer than multiplying it. A vector's
// worth of them is added up together.
template <class T>
PADDLE_OPS_KERNEL void reduce_short_rows(const Job& job, int64_t begin, int64_t end) {
  constexpr int lanes = kLanes<T>;
  const Plan& plan = job.plan;
  const Offsets step = plan.batch.innermost().stride;
  const int64_t length = plan.k.count();
  const auto alpha = factor_for<T>(plan.alpha);
  for_each_run(plan.batch, begin, end, lanes, [&](const Offsets& at, int64_t count) {
    const T* x = static_cast<const T*>(job.x) + at[kX];
    const T* y = static_cast<const T*>(job.y) + at[kY];
    Wide<T> sums[lanes];
    for (int row = 0; row < lanes; ++row, x += step[kX], y += step[kY]) {
      Wide<T> sum{};
      if (row < count)
        for_each_vector<T>(length, [&](int64_t i, auto used) {
          prefetch(x + i, kStreamAhead<T>, 1), prefetch(y + i, kStreamAhead<T>, 1);
          sum = multiply_add(load(x + i, used), load(y + i, used), sum);
        });
      sums[row] = sum;
    }
    const Wide<T> results = sum_each(sums) * alpha;
    T* const out = static_cast<T*>(job.out) + at[kOut];
    count == lanes ? store(out, results) : store(out, results, count);
  });
}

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
      // The groups of a block are the sum, so that a result stays in a register across them.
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

// Many contiguous rows times one strided vector, which is better copied once than gathered for
// each.
bool reduce_with_copy(Job job, void* partials, const Runtime& runtime) {
  Plan& plan = job.plan;
  if (plan.k.rank() != 1 || plan.m.rank() + plan.n.rank() || plan.batch.count() < 4) return false;
  if (plan.k[0].stride[kX] != 1) job = swap_operands(job);
  Axis& k = plan.k[0];
  if (k.stride[kX] != 1 || k.stride[kY] == 1 || plan.batch.reach(kY)) return false;
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Scratch<T> copy(runtime, k.size);
    for (int64_t i = 0; i < k.size; ++i)
      copy.data()[i] = static_cast<const T*>(job.y)[i * k.stride[kY]];
    job.y = copy.data(), k.stride[kY] = 1;
    contract_reduce(job, partials, runtime);
  });
  return true;
}

}  // namespace

void contract_reduce(const Job& job, void* partials, const Runtime& runtime) {
  if (reduce_with_copy(job, partials, runtime)) return;
  const Plan& plan = job.plan;
  const int64_t m = plan.m.count(), n = plan.n.count();
  const Axis k = plan.k.innermost();
  const bool rows = m * n == 1 && std::max(k.stride[kX], k.stride[kY]) == 1 &&
                    (k.size >= kFullLanes || plan.k.rank() == 1);
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const double cycles =
        kParts<T> * plan.part_length * (kParts<T> * m * n + 2.0 * (m + n)) / kLanes<T>;
    share(runtime, plan.batch.count() * plan.parts, cycles, [&](int64_t begin, int64_t end) {
      if constexpr (!kIsComplex<T> && kLanes<T> > 1) {
        if (rows && plan.k.count() == k.size && k.size <= kShortRow && plan.parts == 1 &&
            plan.batch.rank() && k.stride[kX] == k.stride[kY])
          return reduce_short_rows<T>(job, begin, end);
      }
      if (rows) return reduce_rows<T>(job, partials, begin, end);
      reduce_matrices<T>(job, partials, begin, end, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
