// The two operands of a PairJob, one element at a time, and the mending of an inverse's products.
#pragma once

#include "core/number.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::linalg {

template <class A>
struct MatrixView {
  const A* data;
  int64_t row_stride, column_stride;

  PADDLE_OPS_INLINE MatrixView(const Strided& batch, int64_t offset)
      : data(static_cast<const A*>(batch.data) + offset),
        row_stride(batch.row_stride),
        column_stride(batch.column_stride) {}
  PADDLE_OPS_INLINE A operator()(int i, int j) const {
    return data[i * row_stride + j * column_stride];
  }
};

// One matrix of a PairJob, given its offsets along the batch axes.
template <class A>
struct MatrixPair {
  int64_t n, place;
  MatrixView<A> x, y;
  A* out;

  template <class Offsets>
  PADDLE_OPS_INLINE MatrixPair(const PairJob& job, int64_t matrix, const Offsets& offsets)
      : n(job.n),
        place(offsets[2]),
        x(job.x, offsets[0]),
        y(job.y, offsets[1]),
        out(static_cast<A*>(job.out) + matrix * n * n) {}
};

// See ZeroProductsJob.
template <class A>
PADDLE_OPS_INLINE void zero_product(const MatrixPair<A>& pair) {
  const auto is_zero = [&](const MatrixView<A>& matrix) {
    for (int i = 0; i < pair.n; ++i)
      for (int j = 0; j < pair.n; ++j)
        if (magnitude(matrix(i, j)) != 0) return false;
    return true;
  };
  if (!is_zero(pair.x) && !is_zero(pair.y)) return;
  for (int64_t e = 0; e < pair.n * pair.n; ++e) pair.out[e] = A{};
}

}  // namespace paddle_ops::linalg
