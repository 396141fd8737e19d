// Matrix products with one matrix in each lane.
#pragma once

#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {

// A block of matrices is sized to fit this many bytes where it can, so that its planes stay in L1.
constexpr int64_t kBlockBytes = 8 << 10;

// Groups of kLanes matrices, stored as planes (see planes.h). The steps count planes.
template <class W>
struct Matrices {
  W* planes;
  int64_t row_step, column_step, group_step;
};

// Copies `count` matrices, which lie `stride` apart, into `planes`.
template <class T>
Matrices<Wide<T>> stage(Wide<T>* planes, const T* from, const Runs& runs, int64_t stride,
                        int64_t count, bool conjugate) {
  const int64_t pitch = runs.elements();
  runs.for_each([&](int64_t plane, int64_t offset, int64_t run) {
    gather(planes + plane, pitch, from + offset, stride, count, run);
  });
  if (kIsComplex<T> && conjugate)
    for (int64_t i = 0; i < ceil_div(count, kLanes<T>) * pitch; ++i)
      planes[i] = conjugate_if(true, planes[i]);
  return {planes, runs.row_step, runs.column_step, pitch};
}

struct ProductSizes {
  int64_t groups, m, n, k;
};

namespace plane_product_detail {

template <int K, bool Accumulate, class W>
PADDLE_OPS_KERNEL void multiply_short(const Matrices<W> c, const Matrices<W> a, const Matrices<W> b,
                                      const ProductSizes sizes) {
  const auto dot = [](const W(&held)[K], const W* other, int64_t step, W* sum) {
    W total = Accumulate ? *sum : W{};
    unroll<K>([&](auto k) { total = multiply_add(held[k], other[k * step], total); });
    *sum = total;
  };
  W row[K];
  const auto hold = [&](const W* from) {
    unroll<K>([&](auto k) { row[k] = from[k * a.column_step]; });
  };
  for (int64_t i = 0; i < sizes.m; ++i) {
    const W* a_row = a.planes + i * a.row_step;
    W* c_row = c.planes + i * c.row_step;
    // The groups are the inner loop when rows are too short to pay for a loop of their own.
    if (sizes.n < 4 || a.group_step == 0) {
      for (int64_t j = 0; j < sizes.n; ++j) {
        const W *from_a = a_row, *from_b = b.planes + j * b.column_step;
        W* to = c_row + j * c.column_step;
        hold(from_a);
        for (int64_t g = 0; g < sizes.groups; ++g) {
          if (a.group_step) hold(from_a);
          dot(row, from_b, b.row_step, to);
          from_a += a.group_step, from_b += b.group_step, to += c.group_step;
        }
      }
    } else {
      for (int64_t g = 0; g < sizes.groups; ++g) {
        hold(a_row + g * a.group_step);
        const W* from_b = b.planes + g * b.group_step;
        W* to = c_row + g * c.group_step;
        for (int64_t j = 0; j < sizes.n; ++j, from_b += b.column_step, to += c.column_step)
          dot(row, from_b, b.row_step, to);
      }
    }
  }
}

}  // namespace plane_product_detail

// c = a b, or c += a b, for each group.
template <class W>
void multiply(const Matrices<W>& c, Matrices<W> a, Matrices<W> b, const ProductSizes& sizes,
              bool accumulate) {
  constexpr int kHeld = kIsComplex<W> ? 4 : 8;  // registers for a row of a
  for (int64_t done = 0; done < sizes.k; done += kHeld, accumulate = true) {
    with_constant<kHeld>(sizes.k - done, [&](auto k) {
      using plane_product_detail::multiply_short;
      (accumulate ? multiply_short<k, true, W> : multiply_short<k, false, W>)(c, a, b, sizes);
    });
    a.planes += kHeld * a.column_step;
    b.planes += kHeld * b.row_step;
  }
}

}  // namespace paddle_ops::cpu
