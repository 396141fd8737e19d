// The packed kernel's other innermost loop, for operands that are both contiguous along the sum.
// Each result is a dot product whose terms the lanes share. So nothing has to be transposed, but
// the lanes must be added up for each result.
#pragma once

#include "cpu/simd/planes.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cpu {

constexpr int kDotRows = 4, kDotColumns = isa::kRegisters / 8;
template <class T>
constexpr int kDotTermsAtOnce = 4 * kLanes<T>;  // between two steps of the lookahead
template <class T>
constexpr bool kHasDotTiles = std::is_floating_point_v<Acc<T>> && kLanes<T> > 1;

// Dot tiles pay if packing would transpose elements that are then used only a few times, and the
// sum is long enough to make up for adding the lanes.
template <class T>
bool suits_dot_tiles(const contraction::Plan& plan) {
  using namespace contraction;
  const Axis run = plan.k.innermost();
  const int64_t m = plan.m.count(), n = plan.n.count(), vectors = plan.k.count() / kLanes<T>;
  const int64_t most_uses = sizeof(T) == 2 ? 4 : 14;  // 16-bit floats are widened at each use
  return kHasDotTiles<T> && plan.parts == 1 && run.stride[kX] == 1 && run.stride[kY] == 1 &&
         run.size % kLanes<T> == 0 && vectors >= 4 &&
         m * n <= std::min(most_uses, 2 * vectors) * (m + n);
}

// One block of the result, whose offsets the tables give.
template <class T, class Rows, class Columns, class Terms>
PADDLE_OPS_KERNEL void multiply_dot_tiles(const T* x, const T* y, T* out, Acc<T> alpha,
                                          const Rows& m, const Columns& n, const Terms& k,
                                          ScatteredLookahead& lookahead) {
  using namespace contraction;
  constexpr int lanes = kLanes<T>, size = kDotRows * kDotColumns;
  const int64_t rows = m.count(), columns = n.count(), depth = k.count();
  const auto run_tile = [&](int64_t row, int64_t column) {
    const T *x_rows[kDotRows], *y_rows[kDotColumns];
    unroll<kDotRows>([&](int i) { x_rows[i] = x + m.offsets(kX)[std::min(row + i, rows - 1)]; });
    unroll<kDotColumns>(
        [&](int j) { y_rows[j] = y + n.offsets(kY)[std::min(column + j, columns - 1)]; });
    Wide<T> sums[size] = {};
    for (int64_t term = 0; term < depth; term += lanes) {
      if (term % kDotTermsAtOnce<T> == 0) lookahead.step();
      const int64_t x_at = k.offsets(kX)[term], y_at = k.offsets(kY)[term];
      Wide<T> others[kDotColumns];
      unroll<kDotColumns>([&](int j) { others[j] = load(y_rows[j] + y_at); });
      unroll<kDotRows>([&](int i) {
        const Wide<T> own = load(x_rows[i] + x_at);
        unroll<kDotColumns>([&](int j) {
          sums[i * kDotColumns + j] = multiply_add(own, others[j], sums[i * kDotColumns + j]);
        });
      });
    }
    Acc<T> results[size];
    unroll<size / lanes>(
        [&](int v) { store(results + v * lanes, sum_each(sums + v * lanes) * alpha); });
    const int64_t* column_at = n.offsets(kOut) + column;
    if (m.contiguous(kOut, row) >= kDotRows && column + kDotColumns <= columns) {
      unroll<kDotColumns>([&](int j) {
        T* const to = out + m.offsets(kOut)[row] + column_at[j];
        unroll<kDotRows>([&](int i) { to[i] = narrow<T>(results[i * kDotColumns + j]); });
      });
      return;
    }
    const bool whole = n.contiguous(kOut, column) >= kDotColumns;
    for (int i = 0; i < std::min<int64_t>(kDotRows, rows - row); ++i) {
      T* const to = out + m.offsets(kOut)[row + i];
      if (whole) {
        T* const first = to + column_at[0];
        unroll<kDotColumns>([&](int j) { first[j] = narrow<T>(results[i * kDotColumns + j]); });
        continue;
      }
      for (int j = 0; j < std::min<int64_t>(kDotColumns, columns - column); ++j)
        to[column_at[j]] = narrow<T>(results[i * kDotColumns + j]);
    }
  };
  // The longer side is read once, and the shorter stays in L1.
  const int64_t down = ceil_div(rows, kDotRows), across = ceil_div(columns, kDotColumns);
  const bool tall = rows >= columns;
  for (int64_t outer = 0; outer < (tall ? down : across); ++outer)
    for (int64_t inner = 0; inner < (tall ? across : down); ++inner)
      run_tile((tall ? outer : inner) * kDotRows, (tall ? inner : outer) * kDotColumns);
}

}  // namespace paddle_ops::cpu
