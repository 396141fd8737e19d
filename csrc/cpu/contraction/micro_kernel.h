// The packed kernel's innermost loops: tiles of the result, each of which is summed in registers.
#pragma once

#include "cpu/contraction/stack.h"
#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {

// A whole tile, of kTileRows by kTileVectors sums, takes three quarters of the registers.
constexpr int kTileRows = 6;
template <class T>
constexpr int kTileVectors = isa::kRegisters / 8 / kParts<T>;
template <class T>
constexpr int kTileColumns = kTileVectors<T> * kLanes<T>;

// A tile of another width has as many sums, as far as there are registers for its rows' addresses.
template <class T>
constexpr int tile_rows(int vectors) {
  return std::min(8, kTileRows * kTileVectors<T> / vectors);
}

// A tile of one vector loads a number for each addition. So where whole tiles have only two, a
// vector that is left over joins the tile before it.
template <class T>
constexpr int kWidestTile = kTileVectors<T> == 2 && !kIsComplex<T> ? 3 : kTileVectors<T>;

template <class T>
constexpr int64_t last_tile_vectors(int64_t vectors, bool may_join = true) {
  const int64_t left = (vectors - 1) % kTileVectors<T> + 1;
  return may_join && vectors > left && left + kTileVectors<T> <= kWidestTile<T> ? kWidestTile<T>
                                                                                : left;
}

// sums = x y, or sums += x y, for each matrix. Terms are added in order, and nothing is scaled.
//
// x may lie in any way. The columns of y are contiguous within each whole tile, and are read in
// whole vectors. The columns of the sums are contiguous within each vector. Sums that accumulate
// must have slack.
template <class A>
struct StackProduct {
  Stack<const A> x, y;
  Stack<A> sums;
  const bool* conjugate;  // x, and y
  bool accumulates;
};

namespace micro_kernel_detail {

struct Range {
  int64_t first, last;
};

// Tiles leave complex numbers as they lie, each real part beside its imaginary one. They add x y as
// Re(x) y + Im(x) (i y), which rounds as multiply_add does.
template <class A>
PADDLE_OPS_INLINE auto* parts_of(A* numbers) {
  using R = Real<std::remove_const_t<A>>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<A>, const R, R>*>(numbers);
}

// Which lanes of a row's vector v hold imaginary parts.
template <class V>
PADDLE_OPS_INLINE MaskOf<V> imaginary_lanes(int v) {
  MaskOf<V> mask{};
  unroll<kLanesIn<V>>([&](int lane) { mask[lane] = -((v * kLanesIn<V> + lane) % 2); });
  return mask;
}

// Multiplies a row by i if `sign` is 0, and by -i if it is -0.0.
template <class V, int Count>
PADDLE_OPS_INLINE void turn(V (&row)[Count], LaneOf<V> sign) {
  unroll<Count>([&](int v) {
    if constexpr (kLanesIn<V> > 1) {
      row[v] = shuffle<Exchange<1>>(row[v], row[v]);
    } else if (v % 2 == 0) {
      std::swap(row[v], row[v + 1]);
    }
    const V signs = imaginary_lanes<V>(v) ? splat(sign) : splat(-sign);
    row[v] = bit_cast<V>(bit_cast<MaskOf<V>>(row[v]) ^ bit_cast<MaskOf<V>>(signs));
  });
}

// Each strip of Rows rows of x stays in L1, while the columns of y stream past it in tiles.
template <class A, int Rows, int Vectors>
PADDLE_OPS_KERNEL void multiply_strip(const StackProduct<A>& product, Range rows, Range columns,
                                      ScatteredLookahead& lookahead) {
  using V = Vec<Real<A>>;
  constexpr int lanes = kLanes<A>, parts = kParts<A>, width = Vectors * parts;
  constexpr int kTermsAtOnce = 16;  // between two steps of the lookahead
  const Stack<const A>&x = product.x, &y = product.y;
  const Stack<A>& to = product.sums;
  const int64_t depth = y.rows.count, *const x_term = x.columns.at, *const y_term = y.rows.at;
  const bool accumulates = product.accumulates;
  // A conjugate y is moved on to x and the sums, where it costs nothing at each term.
  [[maybe_unused]] const bool conjugates_sums = product.conjugate[1];
  [[maybe_unused]] const Real<A> sign = product.conjugate[0] != conjugates_sums ? -Real<A>{} : 0;
  lookahead.count(to.matrices.count * ((rows.last - rows.first) / Rows) *
                  ceil_div(columns.last - columns.first, Vectors * lanes) *
                  ceil_div(depth, kTermsAtOnce));
  for (int64_t b = 0; b < to.matrices.count; ++b)
    for (int64_t row = rows.first; row < rows.last; row += Rows) {
      const A* x_rows[Rows];
      unroll<Rows>([&](int i) { x_rows[i] = opaque(x.row(b, row + i)); });
      for (int64_t column = columns.first; column < columns.last; column += Vectors * lanes) {
        const A* const y_columns = opaque(y.start + y.matrices.at[b] + y.columns.at[column]);
        V sums[Rows][width] = {};
        int64_t k = 0;
        do {
          const int64_t end = lookahead.step() ? std::min(depth, k + kTermsAtOnce) : depth;
          do {
            V vectors[width];
            unroll<width>(
                [&](int v) { vectors[v] = load(parts_of(y_columns + y_term[k]) + v * lanes); });
            unroll<parts>([&](auto part) {
              if constexpr (part == 1) turn(vectors, sign);
              unroll<Rows>([&](int i) {
                const V number = splat(parts_of(x_rows[i] + x_term[k])[part]);
                unroll<width>(
                    [&](int v) { sums[i][v] = multiply_add(number, vectors[v], sums[i][v]); });
              });
            });
          } while (++k < end);
        } while (k < depth);

        if constexpr (kIsComplex<A>) {
          if (conjugates_sums)
            unroll<Rows * width>([&](int e) {
              V& sum = sums[e / width][e % width];
              sum = imaginary_lanes<V>(e) ? 0 - sum : sum;  // which keeps a zero positive
            });
        }
        A* const matrix = to.start + to.matrices.at[b];
        const int64_t* const row_at = to.rows.at + row;
        unroll<width>([&](int v) {
          A* const first = matrix + to.columns.at[column + v / parts * lanes];
          Real<A>* const start = opaque(parts_of(first) + v % parts * lanes);
          const auto at = [&](int i) { return start + row_at[i] * kParts<A>; };
          const int64_t used = (columns.last - column) * parts - v * lanes;
          if (accumulates) {
            unroll<Rows>([&](int i) { store(at(i), load(at(i)) + sums[i][v]); });
          } else if (v < width - parts || used >= lanes || to.has_slack) {
            unroll<Rows>([&](int i) { store(at(i), sums[i][v]); });
          } else if (used > 0) {
            unroll<Rows>([&](int i) { store(at(i), sums[i][v], int(used)); });
          }
        });
      }
    }
}

// The rows are shared evenly among the strips, since a short strip waits for its own additions.
template <class A, int Vectors>
void multiply_columns(const StackProduct<A>& product, Range columns,
                      ScatteredLookahead& lookahead) {
  constexpr int most = tile_rows<A>(Vectors);
  const uint32_t rows = product.sums.rows.count, strips = ceil_div(rows, most),
                 height = rows / strips;
  const int64_t taller = rows % strips * (height + 1);
  const auto multiply = [&](int64_t strip_rows, Range range) {
    with_constant<most>(strip_rows, [&](auto fixed) {
      multiply_strip<A, fixed, Vectors>(product, range, columns, lookahead);
    });
  };
  if (taller) multiply(height + 1, {0, taller});
  multiply(height, {taller, rows});
}

}  // namespace micro_kernel_detail

template <class A>
void multiply_stacks(const StackProduct<A>& product, ScatteredLookahead& lookahead) {
  using namespace micro_kernel_detail;
  const int64_t columns = product.sums.columns.count, vectors = ceil_div(columns, kLanes<A>);
  const int64_t last = last_tile_vectors<A>(vectors, product.y.columns.run == columns);
  const int64_t others = last == kTileVectors<A> ? 0 : (vectors - last) * kLanes<A>;
  if (others) multiply_columns<A, kTileVectors<A>>(product, {0, others}, lookahead);
  with_constant<kWidestTile<A>>(
      last, [&](auto fixed) { multiply_columns<A, fixed>(product, {others, columns}, lookahead); });
}

}  // namespace paddle_ops::cpu
