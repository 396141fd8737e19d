// What to prefetch during a block. A small product spends as long on memory as on arithmetic unless
// the two overlap, so the tiles prefetch a little between their terms. A product that fits the
// cache prefetches nothing.
#pragma once

#include "cpu/contraction/packed_block.h"

namespace paddle_ops::cpu::packed {

// Lists the cache lines of a block that is shaped like the one at `from`, and lies `ahead` further
// on. A block of only a few lines is prefetched at once instead.
template <class T, class SideTable, class SumTable>
PADDLE_OPS_KERNEL void list_block(ScatteredLookahead& lookahead, const T* from, int64_t ahead,
                                  int operand, const SideTable& side, const SumTable& sum) {
  const int64_t first = side.offsets(operand)[0] + sum.offsets(operand)[0];
  const int64_t last =
      side.offsets(operand)[side.count() - 1] + sum.offsets(operand)[sum.count() - 1];
  // If the operand has its axes in another order than the result, a block may end before it starts.
  if (last >= first) {
    if ((last - first) * sizeof(T) < 4096) return prefetch(from, ahead + first, last - first + 1);
    if (last - first < 2 * side.count() * sum.count())
      return lookahead.add(from, ahead + first, last - first + 1);
  }
  const auto list_runs = [&](const auto& along, const auto& across) {
    if (along.contiguous(operand, 0) * sizeof(T) < kLine / 2) return false;
    for (int64_t j = 0; j < along.count(); j += along.contiguous(operand, j))
      lookahead.add_each(from, ahead + along.offsets(operand)[j], along.contiguous(operand, j),
                         across.offsets(operand), across.count());
    return true;
  };
  if (!list_runs(side, sum)) list_runs(sum, side);
}

// Lists this matrix's share of the next group's rows; see Turns. `step` leads from one matrix to
// the next. False, with nothing listed, if the matrices are not interleaved in this tensor.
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
        lookahead.add(from, turns.to_next_group[tensor] + row_at[i] + along.offsets(tensor)[j],
                      together);
    return true;
  };
  return turns.count && step * sizeof(T) <= kShortRun &&
         (list_runs(one, other) || list_runs(other, one));
}

// The arithmetic that the tiles do between two steps of the lookahead.
struct WorkPerStep {
  int64_t rows, columns, terms;
};

// Prefetches the next block, evenly over the arithmetic of this one.
template <class T>
class BlockPrefetcher {
 public:
  // `lists_x` is false if the tiles prefetch x by themselves.
  BlockPrefetcher(const Plan& plan, bool lists_x)
      : plan_(plan), lists_x_(lists_x), lists_y_(prefetches_y<T>(plan)) {}

  // `next` leads from this block to the next one.
  PADDLE_OPS_INLINE void start(const Block<T>& block, const Offsets& next, const Turns& turns,
                               WorkPerStep work) {
    if (plan_.fits_cache) return;
    list(block, next, turns);
    if (lookahead.is_done()) return;
    lookahead.spread_over(ceil_div(block.m.count(), work.rows) *
                          ceil_div(block.n.count(), work.columns) *
                          ceil_div(block.k.count(), work.terms));
  }

  ScatteredLookahead lookahead;

 private:
  void list(const Block<T>& block, const Offsets& next, const Turns& turns) {
    lookahead.clear();
    const Offsets step = plan_.batch.innermost().stride;
    const bool x_listed = list_turn(lookahead, block.x, kX, step[kX], turns, block.m, block.k);
    const bool y_listed = list_turn(lookahead, block.y, kY, step[kY], turns, block.n, block.k);
    list_turn<T>(lookahead, block.out(), kOut, step[kOut], turns, block.n, block.m);
    if (next[kY] && lists_y_ && !y_listed)
      list_block(lookahead, block.y, next[kY], kY, block.n, block.k);
    if (next[kX] && lists_x_ && !x_listed)
      list_block(lookahead, block.x, next[kX], kX, block.m, block.k);
  }

  const Plan& plan_;
  bool lists_x_, lists_y_;
};

// While a strip of tiles works on its own rows of a tensor, it prefetches those of a later strip.
struct LaterRows {
  int tensor;
  int64_t distance;  // in rows; 0 prefetches nothing

  // In elements, from a row to its later one. That may lie in the next block, which `next` leads
  // to.
  template <class T>
  int64_t offset(const Block<T>& block, int64_t row, const Offsets& next) const {
    if (!distance) return 0;
    const int64_t *at = block.m.offsets(tensor), beyond = row + distance - block.m.count();
    return (beyond < 0 ? at[row + distance] : next[tensor] + at[std::min(row, beyond)]) - at[row];
  }
};

// The rows that take about as long to compute as memory takes to arrive, in whole strips.
template <class T>
int64_t rows_ahead(const Plan& plan, int64_t vectors, int64_t depth) {
  constexpr int64_t kCyclesAhead = 1024;
  if (plan.fits_cache) return 0;
  const int64_t cycles_per_row = vectors * kParts<T> * (kParts<T> * depth / 2 + 4);
  return round_up(ceil_div(kCyclesAhead, cycles_per_row), kTileRows);
}

}  // namespace paddle_ops::cpu::packed
