// LU of small matrices, with one matrix in each SIMD lane. Every lane has its own pivots, so
// columns are swapped under masks.
#include "core/visit.h"
#include "cpu/linalg/lu/kernels.h"
#include "cpu/simd/plane_product.h"
#include "cpu/workers.h"
#include "math/linalg/matrices.h"

namespace paddle_ops::cpu {
namespace {

using namespace linalg;

// Up to this size a group of matrices lives in registers, and nothing branches on its data.
constexpr int kUnrolledSide = 4;

// What the elimination finds out from its pivots.
template <class W>
struct Outcome {
  Determinant<W> product;
  PivotRange<Real<W>> range;
};

// Calls visit(i) for i from `first` to n - 1. Side is n, or 0 if that is known only at run time.
template <int Side, class Visit>
PADDLE_OPS_INLINE void for_each_index(int first, int n, Visit visit) {
  if constexpr (Side) {
    unroll<Side>([&](int i) {
      if (i >= first) visit(i);
    });
  } else {
    for (int i = first; i < n; ++i) visit(i);
  }
}

template <class Mask, class W>
PADDLE_OPS_INLINE void swap_where(Mask mask, W& a, W& b) {
  const W kept = a;
  a = select(mask, b, a), b = select(mask, kept, b);
}

// Calls visit(first, count as a constant) for runs of up to Most that cover `first` to `end` - 1.
template <int Side, int Most, class Visit>
PADDLE_OPS_INLINE void for_each_few(int first, int end, Visit visit) {
  if constexpr (Side) {
    unroll<Side>([&](int i) {
      if (i >= first && i < end) visit(i, std::integral_constant<int, 1>{});
    });
  } else {
    for (; first < end; first += Most)
      with_constant<Most>(end - first, [&](auto count) { visit(first, count); });
  }
}

// How many rows or columns are updated together.
template <class W>
constexpr int kAtOnce = isa::kRegisters / 8 / kParts<W>;

// Elimination step k, on Rows rows. Each row swaps its entries in columns k and `moved` as it is
// updated, so that it is stored only once.
template <int Side, bool Invert, int Rows, class W>
PADDLE_OPS_INLINE void update_rows(W* rows, const W* pivot_row, MaskOf<Real<W>> moved, int k,
                                   int n) {
  W traded[Rows], factors[Rows];
  unroll<Rows>([&](int i) { factors[i] = traded[i] = rows[i * n + k]; });
  for_each_index<Side>(k + 1, n, [&](int j) {
    unroll<Rows>([&](int i) { factors[i] = select(moved == j, rows[i * n + j], factors[i]); });
  });
  unroll<Rows>([&](int i) {
    factors[i] = -factors[i];
    if (Invert) rows[i * n + k] = W{};
  });
  for_each_index<Side>(Invert ? 0 : k + 1, n, [&](int j) {
    const W scaled = pivot_row[j];
    unroll<Rows>([&](int i) {
      W& entry = rows[i * n + j];
      entry = multiply_add(factors[i], scaled,
                           Side && j <= k ? entry : select(moved == j, traded[i], entry));
    });
  });
}

// Undoes the swaps of columns, as swaps of the inverse's rows.
template <int Side, class W>
PADDLE_OPS_INLINE void restore_order(W* a, const MaskOf<Real<W>>* pivot_columns, int n) {
  for_each_index<Side>(1, n, [&](int back) {
    const int k = n - 1 - back;
    const auto column = pivot_columns[k];
    for_each_few<Side, kAtOnce<W>>(0, n, [&](int j, auto count) {
      W held[count];
      unroll<count>([&](int c) { held[c] = a[k * n + j + c]; });
      for_each_index<Side>(k + 1, n, [&](int i) {
        unroll<count>([&](int c) { swap_where(column == i, held[c], a[i * n + j + c]); });
      });
      unroll<count>([&](int c) { a[k * n + j + c] = held[c]; });
    });
  });
}

// Factorises the row-major planes of `a`, and with Invert leaves their inverse in them.
template <int Side, bool Invert, class W>
PADDLE_OPS_INLINE Outcome<W> eliminate(W* a, MaskOf<Real<W>>* pivot_columns, int n,
                                       Lookahead& ahead) {
  using Mask = MaskOf<Real<W>>;
  const auto from = [n](int first, auto visit) { for_each_index<Side>(first, n, visit); };
  Outcome<W> outcome;
  from(0, [&](int k) {
    ahead.step();
    W* const row = a + k * n;
    W pivot = row[k];
    Real<W> largest = magnitude(pivot);
    Mask column = Mask{} + k;
    from(k + 1, [&](int j) {
      const Mask larger = magnitude(row[j]) > largest;
      largest = larger ? magnitude(row[j]) : largest, column = larger ? Mask{} + j : column;
      pivot = select(larger, row[j], pivot);
    });
    pivot_columns[k] = column;
    outcome.range.include(largest);
    outcome.product.multiply(pivot);
    outcome.product.negate_if(column != k);

    const Mask moved = column == k ? ~Mask{} : column;
    const W inverse = reciprocal(pivot), traded = row[k];
    if constexpr (Invert) {
      for_each_few<Side, 1>(0, k, [&](int j, auto) { row[j] = row[j] * inverse; });
      row[k] = inverse;
    }
    from(k + 1, [&](int j) { row[j] = divided(select(moved == j, traded, row[j]), pivot); });
    const auto update = [&](int i, auto count) {
      update_rows<Side, Invert, count>(a + i * n, row, moved, k, n);
    };
    for_each_few<Side, kAtOnce<W>>(k + 1, n, update);
    if constexpr (Invert) for_each_few<Side, kAtOnce<W>>(0, k, update);
  });
  if constexpr (Invert) restore_order<Side>(a, pivot_columns, n);
  return outcome;
}

template <int Side, class W>
PADDLE_OPS_INLINE void transpose(W* a, int n) {
  for_each_index<Side>(0, n, [&](int i) {
    for_each_index<Side>(i + 1, n, [&](int j) { std::swap(a[i * n + j], a[j * n + i]); });
  });
}

// Some groups of matrices as planes, and their results, of which each group has one vector.
template <class W>
struct Block {
  W* planes;
  bool column_major;
  int64_t groups;
  W* values;
  Real<W>* logarithms;
  MaskOf<Real<W>>*safe, *noisy, *pivot_columns;
  Lookahead ahead;  // a step for each pivot of each group
};

template <int Side, bool Invert, class W>
PADDLE_OPS_KERNEL void factorize_block(const Plan& plan, const Block<W> block) {
  const int n = Side ? Side : plan.n;
  Lookahead ahead = block.ahead;
  for (int64_t g = 0; g < block.groups; ++g) {
    W* const planes = block.planes + g * n * n;
    W held[Side ? Side * Side : 1];
    MaskOf<Real<W>> held_columns[Side ? Side : 1];
    if (block.column_major) transpose<Side>(planes, n);
    unroll<Side * Side>([&](int e) { held[e] = planes[e]; });
    W* const a = Side ? held : planes;
    const auto [product, range] =
        eliminate<Side, Invert>(a, Side ? held_columns : block.pivot_columns, n, ahead);
    auto safe = range.is_safe() & (magnitude(product.mantissa) > 0);
    if constexpr (Invert) {
      if (!plan.transposes_gradient) transpose<Side>(a, n);
      unroll<Side * Side>([&](int e) { planes[e] = held[e]; });
      if (plan.gradient == Gradient::cofactors) {
        safe &= product.is_normal();
        const W determinant = product.value();
        for (int e = 0; e < n * n; ++e) planes[e] = planes[e] * determinant;
      }
      if (kIsComplex<W> && !plan.conjugate)
        for (int e = 0; e < n * n; ++e) planes[e] = conjugate_if(true, planes[e]);
    }
    const bool logarithm = plan.value == Value::sign_and_logarithm;
    block.values[g] = conjugate_if(plan.conjugate, logarithm ? product.sign() : product.value());
    if (logarithm) block.logarithms[g] = product.logarithm();
    block.safe[g] = safe, block.noisy[g] = range.may_be_noise();
  }
}

template <class W>
auto block_kernel(const Plan& plan) {
  void (*kernel)(const Plan&, Block<W>) = nullptr;
  with_constant<kUnrolledSide + 1>(plan.n, [&](auto size) {
    constexpr int side = size > kUnrolledSide ? 0 : size;
    kernel = plan.gradient == Gradient::none ? factorize_block<side, false, W>
                                             : factorize_block<side, true, W>;
  });
  return kernel;
}

template <class T>
void run_range(const Job& job, int64_t begin, int64_t end, const Runtime& runtime) {
  using W = Wide<T>;
  using Mask = MaskOf<Real<W>>;
  constexpr int lanes = kLanes<T>;
  const Plan& plan = job.plan;
  const int64_t n = plan.n, stride = plan.batch.innermost().stride[0];
  const int64_t groups = std::max<int64_t>(1, kBlockBytes / sizeof(W) / (n * n + 4));
  Workspace<W, kMatrixStackBytes> space(runtime, groups * (n * n + 4) + n);
  W* const results = space.data() + groups * n * n;
  const Runs runs({n, plan.row_stride}, {n, plan.column_stride});
  Block<W> block{space.data(),
                 runs.column_step != 1,
                 0,
                 results,
                 reinterpret_cast<Real<W>*>(results + groups),
                 reinterpret_cast<Mask*>(results + 2 * groups),
                 reinterpret_cast<Mask*>(results + 3 * groups),
                 reinterpret_cast<Mask*>(results + 4 * groups),
                 {}};
  const auto kernel = block_kernel<W>(plan);
  const linalg::Matrices<Acc<T>> io(job);

  int64_t first = begin;
  for_each_run(plan.batch, begin, end, groups * lanes, [&](const auto& at, int64_t count) {
    stage(block.planes, static_cast<const T*>(job.x) + at[0], runs, stride, count, false);
    block.groups = ceil_div(count, lanes);
    // `stage` has already prefetched kStreamAhead elements, so this prefetch starts after those.
    if (stride == n * n)
      block.ahead = {static_cast<const T*>(job.x) + at[0], count * stride + kStreamAhead<T>,
                     count * stride, block.groups * n};
    kernel(plan, block);
    scatter(static_cast<T*>(job.value) + first, 1, count, 1, block.values, 1);
    if (job.logarithm)
      scatter(static_cast<Real<T>*>(job.logarithm) + first * job.logarithm_stride,
              job.logarithm_stride, count, 1, block.logarithms, 1);
    if (job.gradient)
      scatter(static_cast<Acc<T>*>(job.gradient) + first * n * n, n * n, count, n * n, block.planes,
              n * n);
    for (int64_t g = 0; g < block.groups; ++g) {
      if (!any(~block.safe[g] | block.noisy[g])) continue;
      for (int64_t i = g * lanes; i < std::min(count, (g + 1) * lanes); ++i)
        if (!block.safe[g][i % lanes] ||
            (block.noisy[g][i % lanes] && io.may_repeat_a_row(at[0] + i * stride)))
          factorize_carefully(job, first + i, at[0] + i * stride, runtime);
    }
    first += count;
  });
}

}  // namespace

void factorize_in_lanes(const Job& job, const Runtime& runtime) {
  visit_inexact(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const int64_t n = job.plan.n, count = job.plan.batch.count();
    const double cycles = 50 + kParts<T> * n * n * (4 + n * (job.gradient ? 3 : 1));
    share(runtime, ceil_div(count, kLanes<T>), cycles, [&](int64_t begin, int64_t end) {
      run_range<T>(job, begin * kLanes<T>, std::min(count, end * kLanes<T>), runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
