// Scaling a strip of finished sums, rounding them, and writing them to a result of any layout.
#pragma once

#include "cpu/contraction/packed_block.h"

namespace paddle_ops::cpu::packed {

// For a result that is contiguous down its columns, which lie `stride` apart.
template <class Stored, class A>
PADDLE_OPS_KERNEL void write_columns(Stored* out, int64_t stride, const StripSums<A>& sums,
                                     int64_t rows, int64_t columns, Real<A> alpha) {
  constexpr int64_t lanes = kLanes<A>;
  for (int64_t j = 0; j < columns; j += lanes) {
    Wide<A> planes[kTileRows];
    for (int i = 0; i < rows; ++i) planes[i] = scaled(load(sums.rows[i] + j), alpha);
    scatter(out + j * stride, stride, std::min(lanes, columns - j), rows, planes, 0);
  }
}

// For a row with no contiguous elements.
template <class Stored, class A, class Table>
PADDLE_OPS_KERNEL void write_scattered(Stored* out, const Table& n, const A* sums, Real<A> alpha) {
  const int64_t columns = n.count(), *column_at = n.offsets(kOut);
  for (int64_t j = 0; j < columns; ++j) out[column_at[j]] = narrow<Stored>(scaled(sums[j], alpha));
}

// For a row made of contiguous runs. It prefetches the row that lies `ahead` elements further on.
template <class Stored, class A, class Table>
PADDLE_OPS_KERNEL void write_runs(Stored* out, const Table& n, const A* sums, Real<A> alpha,
                                  int64_t ahead) {
  constexpr int64_t lanes = kLanes<A>;
  const int64_t columns = n.count(), *column_at = n.offsets(kOut);
  for (int64_t j = 0, run; j < columns; j += run) {
    run = n.contiguous(kOut, j);
    Stored* to = out + column_at[j];
    prefetch(to, ahead, run);
    if (run < lanes) {
      store(to, scaled(load(sums + j, run), alpha), run);
      continue;
    }
    for (int64_t i = 0; i + lanes < run; i += lanes)
      store(to + i, scaled(load(sums + j + i), alpha));
    store(to + run - lanes, scaled(load(sums + j + run - lanes), alpha));
  }
}

// `out` is the block's start in the result, and the strip has `rows` rows from `first_row` on.
template <class Stored, class T>
PADDLE_OPS_INLINE void write_strip(Stored* out, const Plan& plan, const Block<T>& block,
                                   int64_t first_row, int64_t rows, const StripSums<Acc<T>>& sums,
                                   Real<Acc<T>> alpha, int64_t ahead) {
  const int64_t *row_at = block.m.offsets(kOut) + first_row,
                stride = plan.n.innermost().stride[kOut];
  if (stride == 1) {
    for (int64_t i = 0; i < rows; ++i)
      write_runs(out + row_at[i], block.n, sums.rows[i], alpha, ahead);
  } else if (plan.n.rank() == 1 && block.m.contiguous(kOut, first_row) >= rows) {
    write_columns(out + row_at[0], stride, sums, rows, block.n.count(), alpha);
  } else {
    for (int64_t i = 0; i < rows; ++i)
      write_scattered(out + row_at[i], block.n, sums.rows[i], alpha);
  }
}

}  // namespace paddle_ops::cpu::packed
