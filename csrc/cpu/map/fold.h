// Summing a tile of the map along one of its axes.
#pragma once

#include "core/axes.h"
#include "cpu/simd/vec.h"

namespace paddle_ops::cpu {

// to = a + b, where `to` lies at or before both.
template <class A, class T>
PADDLE_OPS_INLINE void add_rows(A* to, const A* a, const T* b, int64_t count) {
  if constexpr (kIsComplex<A>) {
    add_rows(&to->re, &a->re, &b->re, 2 * count);
  } else {
    for_each_vector<A>(count, [&](int64_t i, auto used) {
      store(to + i, load(a + i, used) + load(b + i, used), used);
    });
  }
}

namespace fold_detail {

// Cuts each of `blocks` runs of `size` elements into pieces of `length`, and adds those up.
template <class A, class T>
PADDLE_OPS_KERNEL void add_pieces(A* to, const T* from, int64_t blocks, int64_t size,
                                  int64_t length) {
  const int64_t whole = size / length * length;
  for (; blocks--; to += length, from += size) {
    for_each_vector<A>(length, [&](int64_t i, auto used) {
      Wide<A> sum = load(from + i, used);
      for (int64_t piece = length; piece < whole; piece += length)
        sum = sum + load(from + piece + i, used);
      store(to + i, sum, used);
    });
    add_rows(to, to, from + whole, size - whole);
  }
}

// The sum of each of `rows` contiguous rows. A long one is added up in runs, for accuracy.
template <class A, class T>
PADDLE_OPS_KERNEL void add_along_rows(A* to, const T* from, int64_t rows, int64_t length) {
  constexpr int64_t lanes = kLanes<A>, kRun = 128 * lanes;
  for (; rows--; ++to, from += length) {
    if (length < 8) {
      A sum = widen(from[0]);
      for (int64_t j = 1; j < length; ++j) sum = sum + widen(from[j]);
      *to = sum;
      continue;
    }
    Wide<A> sum{};
    int64_t j = 0;
    while (j + 4 * lanes <= length) {
      Wide<A> sums[4] = {};
      for (const int64_t end = std::min(length, j + kRun); j + 4 * lanes <= end; j += 4 * lanes)
        unroll<4>([&](int v) { sums[v] = sums[v] + load(from + j + v * lanes); });
      sum = sum + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    for_each_vector<A>(length - j,
                       [&](int64_t i, auto used) { sum = sum + load(from + j + i, used); });
    *to = sum_lanes(sum);
  }
}

}  // namespace fold_detail

// Sums [outer, size, inner] along its middle axis, into [outer, inner]. `to` may be `from`, and
// needs as much room. A long sum takes several passes, so that no chain of additions grows long.
template <class A, class T>
void fold(A* to, const T* from, int64_t outer, int64_t size, int64_t inner) {
  constexpr int64_t kPieces = 8;
  if (inner == 1) return fold_detail::add_along_rows(to, from, outer, size);
  const int64_t left = ceil_div(size, kPieces);
  fold_detail::add_pieces(to, from, outer, size * inner, left * inner);
  if (left > 1) fold(to, to, outer, left, inner);
}

}  // namespace paddle_ops::cpu
