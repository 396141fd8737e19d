// Laying strided or repeated elements out densely, in the type of their arithmetic.
#pragma once

#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {

// Writes whole vectors, and so up to one past `count`.
template <class T>
PADDLE_OPS_INLINE void expand_row(Acc<T>* to, const T* from, int64_t stride, int64_t count) {
  if (stride == 0) {
    const Wide<T> repeated = splat(widen(*from));
    store(to, repeated);
    // Stores that straddle cache lines made scaling each row by a number 1.4 times as slow.
    const int64_t aligned = kLanes<T> - reinterpret_cast<uintptr_t>(to) / sizeof *to % kLanes<T>;
    for (int64_t i = aligned; i < count; i += kLanes<T>) store(to + i, repeated);
  } else if (stride == 1) {
    for_each_vector<T>(count, [&](int64_t i, auto used) { store(to + i, load(from + i, used)); });
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i] = widen(from[i * stride]);
  }
}

// Every second element, such as the real parts of complex numbers. The compiler vectorises this.
template <class T>
void expand_alternate(Acc<T>* __restrict to, const T* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = widen(from[2 * i]);
}

// Rows this short are moved number by number: whole vectors would overlap, and straddle lines.
constexpr int kShortRow = 4;

template <class T>
PADDLE_OPS_INLINE void expand_rows(Acc<T>* to, const T* from, int64_t row_stride, int64_t stride,
                                   int64_t length, int64_t count) {
  if (length > kShortRow) {
    for (int64_t i = 0; i < count; i += length, from += row_stride)
      expand_row(to + i, from, stride, length);
    return;
  }
  with_constant<kShortRow>(length, [&](auto fixed) {
    for (int64_t i = 0; i < count; i += fixed, from += row_stride)
      unroll<fixed>([&](int j) { to[i + j] = widen(from[j * stride]); });
  });
}

// Rows whose columns are contiguous, `stride` apart. Each side must fill a square; the last squares
// overlap their neighbours.
template <class T>
PADDLE_OPS_KERNEL void expand_transposed(Acc<T>* to, const T* from, int64_t stride, int64_t rows,
                                         int64_t length) {
  constexpr int height = kSquare<Real<T>>;
  for_each_square<kLanes<T>>(length, [&](int64_t j) {
    for_each_square<height>(rows, [&](int64_t i) {
      Wide<T> square[height];
      gather_group(
          square, from + j * stride + i, [&](int lane) { return lane * stride; }, kLanes<T>,
          height);
      unroll<height>([&](int row) { store(to + (i + row) * length + j, square[row]); });
    });
  });
}

// Lays out `count` elements, from `first` on, of rows that each repeat one number.
template <class T>
PADDLE_OPS_INLINE void expand_numbers(Acc<T>* to, const T* numbers, int64_t stride, int row,
                                      int first, int count) {
  numbers += first / row * stride;
  const int head = std::min(row - first % row, count), rows = (count - head) / row;
  const int done = head + rows * row;
  expand_row(to, numbers, 0, head);
  expand_rows(to + head, numbers + stride, stride, 0, row, rows * row);
  if (done < count) expand_row(to + done, numbers + (rows + 1) * stride, 0, count - done);
}

// Repeats the first `length` elements until there are `count`, doubling them each time.
template <class A>
PADDLE_OPS_INLINE void repeat(A* to, int64_t length, int64_t count) {
  for (; length < count; length *= 2)
    std::memcpy(to + length, to, std::min(length, count - length) * sizeof(A));
}

// The most vectors of a row that is kept in registers while it is repeated.
constexpr int kHeldVectors = 4;

// Contiguous rows, `stride` apart, each of which comes `copies` times. The first copies come from
// registers, since doubling a short row would wait for each store before it could read it back.
template <class T>
PADDLE_OPS_KERNEL void expand_repeated_rows(Acc<T>* to, const T* from, int64_t stride, int length,
                                            int64_t copies, int64_t count) {
  constexpr int lanes = kLanes<T>;
  const int64_t block = copies * length, stored = (copies <= 16 ? copies : 8) * length;
  with_constant<kHeldVectors>(ceil_div(length, lanes), [&](auto vectors) {
    // The last vector overlaps its neighbour, or else the next copy.
    const int last = std::max(0, length - lanes);
    const auto start = [&](int v) { return v + 1 < vectors ? v * lanes : last; };
    for (; count > 0; count -= block, to += block, from += stride) {
      Wide<T> row[vectors];
      unroll<vectors>([&](int v) {
        row[v] = vectors == 1 && length < lanes ? load(from, length) : load(from + start(v));
      });
      for (int64_t i = 0; i < stored; i += length)
        unroll<vectors>([&](int v) { store(to + i + start(v), row[v]); });
      repeat(to, stored, block);
    }
  });
}

// Lays out `count` elements along the axes from `axis` on, of which the first may end early.
template <class T>
void expand(Acc<T>* to, const T* from, const AxisOf<1>* axis, const AxisOf<1>* end, int64_t count) {
  const int64_t stride = axis->stride[0];
  if (axis + 1 == end)
    return stride == 2 ? expand_alternate(to, from, count) : expand_row(to, from, stride, count);
  int64_t block = 1;
  for (const AxisOf<1>* inner = axis + 1; inner < end; ++inner) block *= inner->size;
  const int64_t inner_stride = axis[1].stride[0], distinct = stride ? count : block;
  if constexpr (sizeof(T) > 1) {
    if (axis + 2 == end && stride == 1 && inner_stride > 1 && block >= kLanes<T> &&
        count >= block * kSquare<Real<T>>)
      return expand_transposed(to, from, inner_stride, count / block, block);
  }
  if (axis + 2 == end) {
    expand_rows(to, from, stride, inner_stride, block, distinct);
  } else if (axis + 3 == end && !inner_stride && axis[2].stride[0] == 1 &&
             axis[2].size <= kHeldVectors * kLanes<T>) {
    expand_repeated_rows(to, from, stride, axis[2].size, axis[1].size, distinct);
  } else {
    for (int64_t i = 0; i < distinct; i += block, from += stride)
      expand(to + i, from, axis + 1, end, block);
  }
  repeat(to, distinct, count);
}

}  // namespace paddle_ops::cpu
