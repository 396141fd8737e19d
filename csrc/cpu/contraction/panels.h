// Packing a block of a matrix, whose rows and columns may each span several strided axes, into
// the panels that the packed kernel reads. `side` and `sum` are the OffsetTables of the block's
// rows or columns, and of its terms.
#pragma once

#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {

// Panel p holds steps p * kLanes onwards of `side`, one in each lane, for every step k of `sum`:
// panels[p * pitch + k]. Lanes past the end are zero.
template <class T, class SideTable, class SumTable>
PADDLE_OPS_KERNEL void pack_panels(Wide<T>* panels, int64_t pitch, const T* from, int operand,
                                   const SideTable& side, const SumTable& sum, bool conjugate) {
  constexpr int64_t lanes = kLanes<T>;
  // Rows that run along the side are read a few at a time, from end to end.
  constexpr int64_t kRows = 8;
  const int64_t depth = sum.count(), width = side.count();
  const int64_t* k_at = sum.offsets(operand);
  const bool along_side = side.contiguous(operand, 0) > 1 || sum.contiguous(operand, 0) == 1;
  for (int64_t first = 0; first < depth; first += along_side ? kRows : depth) {
    const int64_t last = along_side ? std::min(depth, first + kRows) : depth;
    for (int64_t i = 0; i < width; i += lanes) {
      Wide<T>* panel = panels + i / lanes * pitch;
      const int64_t* lane_at = side.offsets(operand) + i;
      const int used = std::min(lanes, width - i);
      if (side.contiguous(operand, i) >= lanes) {
        for (int64_t k = first; k < last; ++k) panel[k] = load(from + lane_at[0] + k_at[k]);
      } else if (used > 1 && side.contiguous(operand, i) >= used) {
        for (int64_t k = first; k < last; ++k) panel[k] = load(from + lane_at[0] + k_at[k], used);
      } else {
        int64_t offsets[lanes];  // a copy, which the stores to the panel cannot alias
        for (int lane = 0; lane < lanes; ++lane) offsets[lane] = lane_at[std::min(lane, used - 1)];
        for (int64_t k = first, run; k < last; k += run) {
          run = std::min(last - k, sum.contiguous(operand, k));
          gather_group(
              panel + k, from + k_at[k], [&](int lane) { return offsets[lane]; }, used, run);
        }
      }
    }
  }
  if (kIsComplex<T> && conjugate)
    for (int64_t p = 0; p < ceil_div(width, lanes); ++p)
      for (int64_t k = 0; k < depth; ++k)
        panels[p * pitch + k] = conjugate_if(true, panels[p * pitch + k]);
}

// Rows that are contiguous along the sum only need widening: rows[i * pitch + k].
template <class T, class SideTable>
PADDLE_OPS_KERNEL void widen_rows(Acc<T>* rows, int64_t pitch, const T* from, int operand,
                                  const SideTable& side, int64_t depth) {
  for (int64_t i = 0; i < side.count(); ++i, rows += pitch) {
    const T* const row = from + side.offsets(operand)[i];
    for_each_vector<T>(depth,
                       [&](int64_t k, auto used) { store(rows + k, load(row + k, used), used); });
  }
}

}  // namespace paddle_ops::cpu
