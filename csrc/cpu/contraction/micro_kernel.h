// The packed kernel's innermost loops: a strip of tiles, each of which is summed in registers.
#pragma once

#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {

// A tile of kTileRows by kTileVectors sums takes three quarters of the registers.
constexpr int kTileRows = 6;
template <class T>
constexpr int kTileVectors = isa::kRegisters / 8 / kParts<T>;

// A tile prefetches a little each time that it has added this many terms.
template <class T>
constexpr int kTermsAtOnce = kLine / sizeof(Acc<T>);

// The rows of x that a tile reads. Element k of row i is rows[i][k * step]; the imaginary part of
// a complex one lies `imaginary` further on.
template <class R>
struct TileRows {
  const R* rows[kTileRows];
  int64_t step, imaginary;
  int64_t ahead;  // from these rows to the ones to prefetch
};

// The columns of y that a strip of tiles reads. In the tile at column j, vector v of term k starts
// at first + at[j] + v * vector_step + k * step. A complex vector holds its real parts first.
template <class A>
struct TileColumns {
  const A* first;
  const int64_t* at;  // null if the tile at column j starts j / lanes vector steps in
  int64_t vector_step, step;
};

template <class A>
PADDLE_OPS_INLINE Wide<A> load_vector(const A* from) {
  if constexpr (kIsComplex<A>) {
    return {load(&from->re), load(&from->re + kLanes<A>)};
  } else {
    return load(from);
  }
}

// The micro-kernel: finish(i, v, the sum over k < depth of x(i, k) * y(k, v)), for each of Rows
// rows and Vectors vectors. It reads whole vectors at any alignment, so the caller pads y with
// zeros and repeats a row of x at an edge. It never reads the result, and neither scales nor
// conjugates. As it goes, it prefetches what lies `ahead` of x's rows, and steps `lookahead`.
template <class T, int Rows, int Vectors, class Finish>
PADDLE_OPS_INLINE void multiply_tile(const TileRows<Real<Acc<T>>>& x, const T* columns,
                                     int64_t vector_step, int64_t column_step, int64_t depth,
                                     int64_t ahead, ScatteredLookahead& lookahead, Finish finish) {
  Wide<T> sums[Rows][Vectors] = {};
  const int64_t step = x.step;
  int64_t at = 0;
  const auto add_terms = [&](int64_t count) {
#pragma GCC unroll 4
    for (; count > 0; --count, at += step, columns += column_step) {
      Wide<T> y[Vectors];
      unroll<Vectors>([&](auto v) { y[v] = load_vector(columns + v * vector_step); });
      unroll<Rows>([&](auto i) {
        Wide<T> element;
        if constexpr (kIsComplex<T>) {
          element = splat(T{x.rows[i][at], x.rows[i][at + x.imaginary]});
        } else {
          element = splat(x.rows[i][at]);
        }
        unroll<Vectors>([&](auto v) { sums[i][v] = multiply_add(element, y[v], sums[i][v]); });
      });
    }
  };
  if (depth < 8) {  // too short to pay for setting up the unrolled loops
    for (; depth > 0; --depth) add_terms(1);
  } else {
    for (; depth > 0 && (ahead || !lookahead.is_done()); depth -= kTermsAtOnce<T>) {
      unroll<Rows>([&](auto i) { prefetch(x.rows[i], at + ahead, 1); });
      lookahead.step();
      if (depth < kTermsAtOnce<T>) break;
      add_terms(kTermsAtOnce<T>);
    }
    add_terms(depth);
  }
  unroll<Rows>([&](auto i) { unroll<Vectors>([&](auto v) { finish(i, v, sums[i][v]); }); });
}

// Where a strip of tiles goes: `columns` contiguous sums from each of `rows`.
template <class A>
struct StripSums {
  A* rows[kTileRows];
  int64_t columns;
  int64_t ahead;    // from these rows to the ones to prefetch
  bool accumulate;  // adds to what the rows hold
};

template <class A, int Rows>
PADDLE_OPS_KERNEL void multiply_strip(const TileRows<Real<A>>& x, const TileColumns<A>& y,
                                      int64_t depth, const StripSums<A>& to,
                                      ScatteredLookahead& lookahead) {
  constexpr int lanes = kLanes<A>;
  const bool accumulate = to.accumulate;
  const int64_t columns = to.columns, ahead = to.ahead;
  for (int64_t first = 0; first < columns; first += kTileVectors<A> * lanes) {
    const int64_t left = columns - first;
    const A* const panel = y.first + (y.at ? y.at[first] : first / lanes * y.vector_step);
    with_constant<kTileVectors<A>>(ceil_div(left, lanes), [&](auto width) {
      multiply_tile<A, Rows, width>(x, panel, y.vector_step, y.step, depth, first ? 0 : x.ahead,
                                    lookahead, [&](int i, int v, Wide<A> sum) {
                                      A* const at = to.rows[i] + first + v * lanes;
                                      if (v * sizeof sum % kLine == 0) prefetch(at, ahead, lanes);
                                      if (v == width - 1 && left < width * lanes)
                                        return store(at, sum, left - v * lanes);
                                      store(at, accumulate ? load(at) + sum : sum);
                                    });
    });
  }
}

}  // namespace paddle_ops::cpu
