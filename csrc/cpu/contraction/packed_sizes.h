// How large the packed kernel's blocks are. A block is some matrices of the batch, some rows, some
// columns and some terms of the sum. In float32:
//
//             tile     y, at most
//   scalar    6 x 2    256 x 192
//   AVX2      6 x 16   256 x 192
//   AVX-512   6 x 64   512 x 192
//   NEON      6 x 16   256 x 192
#pragma once

#include "cpu/contraction/cut.h"
#include "cpu/contraction/micro_kernel.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu::packed {

using namespace contraction;

enum Role { kMatrices, kRows, kColumns, kTerms };
using Cuts = std::array<Cut, 4>;
using Counts = std::array<int64_t, 4>;

// The roles of the rows and the columns of x, y and the result.
constexpr Role kRowsOf[] = {kRows, kTerms, kRows}, kColumnsOf[] = {kTerms, kColumns, kColumns};

// A product that waits for memory takes blocks of about this size, which stay in L1. Half of it was
// as fast, and a quarter 8% slower.
constexpr int64_t kSmallBlockBytes = 32 << 10;
// The largest block that is prefetched whole.
constexpr int64_t kPrefetchedBytes = ScatteredLookahead::kCapacity * kLine;
// What stays well inside any recent L2.
constexpr int64_t kCachedBytes = 256 << 10;
// With up to this many rows, y is used too few times to come from anywhere but L1.
constexpr int64_t kFewRows = 48;

// A batch is interleaved if its matrices lie between each other's rows or terms. A block then takes
// enough of them to read whole pages: runs of 1 kB took up to twice as long.
template <class T>
int64_t fewest_matrices(const Plan& plan) {
  constexpr int64_t kShortestRun = 4096 / sizeof(T);
  const Axis neighbours = plan.batch.innermost();
  int64_t fewest = 1;
  for (int tensor : {kX, kY, kOut}) {
    const int64_t step = neighbours.stride[tensor];
    if (step && plan.m.reach(tensor) + plan.n.reach(tensor) + plan.k.reach(tensor) >= 2 * step)
      fewest = std::max(fewest, ceil_div(kShortestRun, step));
  }
  return std::min(fewest, neighbours.size);
}

template <class T>
constexpr int64_t kMostColumns = 768 / sizeof(Acc<T>);

// This cut fixes the order of addition, so it must not depend on the number of threads. It leaves
// at least one block for each part of a split sum.
template <class T>
Cut cut_terms(const Plan& plan) {
  constexpr int64_t kFewestTerms = 48, kLongSum = 128, kSmallSide = 128;
  const int64_t part = plan.k.count() / plan.parts, m = plan.m.count();
  const int64_t fitting = kSmallBlockBytes / sizeof(T) / fewest_matrices<T>(plan) /
                          (m + std::min(plan.n.count(), kMostColumns<T>));
  // In a long sum for a small result, both operands stream from memory. A block takes fewer terms
  // then, unless that would cut short the runs of the larger operand.
  const bool has_long_runs = run_of(plan.k, m > plan.n.count() ? kX : kY) > kLongSum;
  const int64_t most = part > kLongSum && m <= kSmallSide && !has_long_runs
                           ? std::max(fitting, kFewestTerms)
                           : kNever;
  return {plan.k, std::min({most, part, kMostSteps}), kLanes<T>};
}

// A block grows a little if it then takes the whole innermost axis.
inline int64_t with_inner_axis(const Axes& axes, int64_t most) {
  const int64_t inner = axes.innermost().size;
  return inner <= 2 * most ? std::max(most, inner) : most;
}

// A cut whose blocks are made smaller until they keep the threads busy. Each makes `tasks_each`
// tasks.
inline Cut balanced(const Axes& axes, int64_t most, int64_t unit, int64_t tasks_each,
                    int64_t threads) {
  Cut cut(axes, most, unit);
  while (!keeps_threads_busy(cut.blocks() * tasks_each, threads) && cut.size >= 2 * unit)
    cut = Cut(axes, cut.size - unit, unit);
  return cut;
}

template <class T>
Cuts cut_into_blocks(const Plan& plan, int64_t threads) {
  constexpr int64_t kElements = kSmallBlockBytes / sizeof(T);
  constexpr int64_t kFewestColumns = std::max(32, kTileColumns<T>), kFewestRows = 4 * kTileRows;
  const int64_t m = plan.m.count();
  const Cut terms = cut_terms<T>(plan);

  const int64_t fitting_columns =
      std::max({kFewestColumns, run_of(plan.n, kY), kElements / (terms.size + m)});
  const Cut columns(
      plan.n,
      std::min(m <= kFewRows ? with_inner_axis(plan.n, fitting_columns) : kNever, kMostColumns<T>),
      kTileColumns<T>);

  // A larger block of y takes longer to fetch, and so needs more rows.
  const int64_t in_row = terms.size + columns.size, in_y = terms.size * columns.size;
  const int64_t fewest_rows = m <= kFewRows ? m : kFewestRows;
  const int64_t together = std::clamp<int64_t>(
      kPrefetchedBytes / sizeof(T) / (fewest_rows * in_row + in_y), 1, fewest_matrices<T>(plan));
  const int64_t most_rows = std::max({fewest_rows, kElements / together / in_row, in_y / 256});
  const Cut all_rows(plan.m, std::min(with_inner_axis(plan.m, most_rows), kMostSteps), kTileRows);

  const int64_t most_matrices = std::max(together, kElements / (all_rows.size * in_row + in_y));
  const int64_t others = columns.blocks() * plan.parts;
  const Cut matrices = balanced(plan.batch, std::min(most_matrices, kMostSteps), 1,
                                others * all_rows.blocks(), threads);
  return {matrices, balanced(plan.m, all_rows.size, kTileRows, others * matrices.blocks(), threads),
          columns, terms};
}

}  // namespace paddle_ops::cpu::packed
