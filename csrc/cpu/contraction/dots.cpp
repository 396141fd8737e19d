// The dots and short_dots kernels: dot products of contiguous rows. No lane adds more than about
// kBlockTerms terms before its sum joins a Total, so the error hardly grows with the length.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/planes.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int64_t kBlockTerms = 32;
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
  Cursor run(plan.batch, begin);
  const T *x = nullptr, *y = nullptr;
  for (int64_t left = 0; begin < end; begin += lanes) {
    const int64_t count = std::min<int64_t>(lanes, end - begin);
    Wide<T> sums[lanes];
    for (int row = 0; row < lanes; ++row, --left, x += step[kX], y += step[kY]) {
      if (!left) {
        x = static_cast<const T*>(job.x) + run.offset(kX);
        y = static_cast<const T*>(job.y) + run.offset(kY);
        run.advance(left = run.run());
      }
      Wide<T> sum{};
      if (row < count)
        for_each_vector<T>(length, [&](int64_t i, auto used) {
          prefetch(x + i, kStreamAhead<T>, 1), prefetch(y + i, kStreamAhead<T>, 1);
          sum = multiply_add(load(x + i, used), load(y + i, used), sum);
        });
      sums[row] = sum;
    }
    const Wide<T> results = sum_each(sums) * alpha;
    T* const out = static_cast<T*>(job.out) + begin;
    count == lanes ? store(out, results) : store(out, results, count);
  }
}

template <class T, class Run>
void share_dots(const Plan& plan, const Runtime& runtime, const Run& run) {
  const double cycles = kParts<T> * plan.part_length * (kParts<T> + 4.0) / kLanes<T>;
  share(runtime, plan.batch.count() * plan.parts, cycles, run);
}

}  // namespace

void contract_dots(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    share_dots<T>(job.plan, runtime,
                  [&](int64_t begin, int64_t end) { reduce_rows<T>(job, partials, begin, end); });
  });
}

void contract_short_dots(const Job& job, void*, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (!kIsComplex<T> && kLanes<T> > 1) {
      share_dots<T>(job.plan, runtime,
                    [&](int64_t begin, int64_t end) { reduce_short_rows<T>(job, begin, end); });
    } else {
      throw std::logic_error("paddle_ops: the short_dots kernel needs vectors of real numbers");
    }
  });
}

void contract_with_copied_vector(decltype(contract_dots) kernel, Job job, void* partials,
                                 const Runtime& runtime) {
  if (job.plan.k[0].stride[kX] != 1) job = swap_operands(job);
  Axis& k = job.plan.k[0];
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Scratch<T> copy(runtime, k.size);
    for (int64_t i = 0; i < k.size; ++i)
      copy.data()[i] = static_cast<const T*>(job.y)[i * k.stride[kY]];
    job.y = copy.data(), k.stride[kY] = 1;
    kernel(job, partials, runtime);
  });
}

}  // namespace paddle_ops::cpu
