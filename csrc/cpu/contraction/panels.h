// Packing a block of a matrix, whose rows and columns may each span several strided axes, into
// the panels that the packed kernel reads.
#pragma once

#include "cpu/simd/planes.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cpu {

// Where each of a range of steps along some axes lies in each of the three tensors.
template <int Capacity>
class OffsetTable {
 public:
  // Returns what to add to the table's offsets. Most calls find the table ready: it is the same
  // throughout a batch, and for every block along a single axis.
  contraction::Offsets fill(const contraction::Axes& axes, int64_t first, int64_t count) {
    if (axes.rank() == 1 && first > 0) {
      fill(axes, 0, count);
      return axes[0].in_steps_of(first).stride;
    }
    count_ = count;
    if (first == first_ && count <= filled_) return {};
    first_ = first, filled_ = count;
    const contraction::Axis inner = axes.innermost();
    int64_t done = 0;
    for_each_run(axes, first, first + count, count, [&](const auto& at, int64_t run) {
      for (int tensor = 0; tensor < 3; ++tensor)
        count_up(offsets_[tensor] + done, at[tensor], inner.stride[tensor], run);
      count_up<int16_t>(runs_ + done, run, -1, run);
      done += run;
    });
    for (int tensor = 0; tensor < 3; ++tensor) unit_[tensor] = inner.stride[tensor] == 1;
    return {};
  }

  int64_t count() const { return count_; }
  const int64_t* offsets(int tensor) const { return offsets_[tensor]; }
  // How many steps from step i on are contiguous in a tensor.
  int64_t contiguous(int tensor, int64_t i) const {
    return unit_[tensor] ? std::min<int64_t>(runs_[i], count_ - i) : 1;
  }

 private:
  template <class I>
  static PADDLE_OPS_KERNEL void count_up(I* to, I value, I step, int64_t count) {
    for (int64_t i = 0; i < count; ++i, value += step) to[i] = value;
  }

  int64_t first_ = -1, count_ = 0, filled_ = 0;
  int64_t offsets_[3][Capacity];
  int16_t runs_[Capacity];
  bool unit_[3];
};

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

// Lists the lines of a block that is shaped like the one at `from`, and lies `ahead` further on.
// A few lines are asked for at once.
template <class T, class SideTable, class SumTable>
PADDLE_OPS_KERNEL void list_block(ScatteredLookahead& lookahead, const T* from, int64_t ahead,
                                  int operand, const SideTable& side, const SumTable& sum) {
  const int64_t first = side.offsets(operand)[0] + sum.offsets(operand)[0];
  const int64_t last =
      side.offsets(operand)[side.count() - 1] + sum.offsets(operand)[sum.count() - 1];
  if ((last - first) * sizeof(T) < 4096) return prefetch(from, ahead + first, last - first + 1);
  if (last - first < 2 * side.count() * sum.count())
    return lookahead.add(from, ahead + first, last - first + 1);
  const auto list_runs = [&](const auto& along, const auto& across) {
    if (along.contiguous(operand, 0) * sizeof(T) < kLine / 2) return false;
    for (int64_t j = 0; j < along.count(); j += along.contiguous(operand, j))
      lookahead.add_each(from, ahead + along.offsets(operand)[j], along.contiguous(operand, j),
                         across.offsets(operand), across.count());
    return true;
  };
  if (!list_runs(side, sum)) list_runs(sum, side);
}

// Where the matrices of a batch lie between each other's rows, a block is many short runs, which
// memory serves slowly. So `count` neighbours take turns to list the rows of the next so many.
constexpr size_t kShortRun = 4 * kLine;
struct Turns {
  static constexpr int64_t kMost = 16;
  int64_t count = 0, mine = 0;
  contraction::Offsets onward{};  // from this block to the first of those
};

// `step` leads from one matrix to the next. False if this tensor does not lie so.
template <class T, class OneTable, class OtherTable>
PADDLE_OPS_INLINE bool list_turn(ScatteredLookahead& lookahead, const T* from, int tensor,
                                 int64_t step, const Turns& turns, const OneTable& one,
                                 const OtherTable& other) {
  const auto list_runs = [&](const auto& along, const auto& across) {
    const int64_t run = along.contiguous(tensor, 0), rows = across.count();
    const int64_t *row_at = across.offsets(tensor), together = step * turns.count;
    if (run > step || 2 * run < step || rows < 2 || row_at[1] - row_at[0] < together) return false;
    const int64_t end = (turns.mine + 1) * rows / turns.count;
    for (int64_t i = turns.mine * rows / turns.count; i < end; ++i)
      for (int64_t j = 0; j < along.count(); j += along.contiguous(tensor, j))
        lookahead.add(from, turns.onward[tensor] + row_at[i] + along.offsets(tensor)[j], together);
    return true;
  };
  return turns.count && step * sizeof(T) <= kShortRun &&
         (list_runs(one, other) || list_runs(other, one));
}

}  // namespace paddle_ops::cpu
