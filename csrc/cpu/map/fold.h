// Summing a tile of the map along one of its axes.
#pragma once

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

// Sums [outer, size, inner] along its middle axis, in place, into [outer, inner].
template <class A>
PADDLE_OPS_KERNEL void fold(A* values, int64_t outer, int64_t size, int64_t inner) {
  for (int64_t i = 0; i < outer; ++i) {
    A* const block = values + i * size * inner;
    if (inner == 1 && size < 8) {
      A sum = block[0];
      for (int64_t j = 1; j < size; ++j) sum = sum + block[j];
      values[i] = sum;
      continue;
    }
    int64_t left = size;
    for (; left > (inner == 1 ? 8 * kLanes<A> : 2); left -= left / 2)
      add_rows(block, block, block + (left - left / 2) * inner, left / 2 * inner);
    if (inner > 1) {
      add_rows(values + i * inner, block, block + inner, inner);
      continue;
    }
    Wide<A> sum{};
    for_each_vector<A>(left, [&](int64_t j, auto used) { sum = sum + load(block + j, used); });
    values[i] = sum_lanes(sum);
  }
}

}  // namespace paddle_ops::cpu
