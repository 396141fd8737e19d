// Copying a stack of matrices into dense rows, or back. This widens or rounds 16-bit floats.
#pragma once

#include "cpu/contraction/stack.h"
#include "cpu/simd/planes.h"

namespace paddle_ops::cpu {
namespace stack_copy_detail {

// Calls move(to, from) for pieces of `piece` columns that cover each run of each row. A run's last
// piece may overlap the one before it. A few rows go side by side, and share the finding of a
// piece.
template <class To, class From, class Move>
PADDLE_OPS_KERNEL void move_pieces(const Stack<To>& to, const Stack<const From>& from, int64_t run,
                                   int64_t piece, ScatteredLookahead& lookahead, Move move) {
  constexpr int kRows = 4, kPiecesAtOnce = 16;
  int64_t to_at[kMostSteps], from_at[kMostSteps], pieces = 0;
  for (int64_t first = 0; first < from.columns.count; first += run)
    for (int64_t next = 0; next < run; next += piece, ++pieces) {
      const int64_t column = first + std::max<int64_t>(0, std::min(next, run - piece));
      to_at[pieces] = to.columns.at[column], from_at[pieces] = from.columns.at[column];
    }
  const int64_t rows = from.rows.count;
  lookahead.count(from.matrices.count * ceil_div(rows, kRows) * ceil_div(pieces, kPiecesAtOnce));
  for (int64_t b = 0; b < from.matrices.count; ++b)
    for (int64_t first = 0; first < rows; first += kRows) {
      To* targets[kRows];
      const From* sources[kRows];
      unroll<kRows>([&](int i) {
        const int64_t row = std::min(first + i, rows - 1);
        targets[i] = opaque(to.row(b, row)), sources[i] = opaque(from.row(b, row));
      });
      for (int64_t j = 0; j < pieces;) {
        const int64_t end = lookahead.step() ? std::min(pieces, j + kPiecesAtOnce) : pieces;
        do {
          const int64_t target = to_at[j], source = from_at[j];
          unroll<kRows>([&](int i) { move(targets[i] + target, sources[i] + source); });
        } while (++j < end);
      }
    }
}

// Both are contiguous in runs of `run` columns.
template <class To, class From>
void copy_runs(const Stack<To>& to, const Stack<const From>& from, int64_t run,
               ScatteredLookahead& lookahead) {
  const auto in_pieces = [&](int64_t piece, auto move) {
    move_pieces(to, from, run, piece, lookahead, move);
  };
  const bool may_overrun = to.has_slack && from.has_slack;
  if constexpr (std::is_same_v<To, From>) {
    // A piece is a power of two, up to a vector: the first to cover the run, or the last to fit it.
    constexpr int kSizes = 1 + __builtin_ctz(std::max<int>(1, isa::kVectorBytes / sizeof(To)));
    int size = 1;
    while (size < kSizes && 1 << size <= (may_overrun ? 2 * run - 1 : run)) ++size;
    with_constant<kSizes>(size, [&](auto fixed) {
      constexpr int piece = 1 << (fixed - 1);
      in_pieces(piece, [](To* target, const To* source) {
        // GCC would split a plain memcpy of a whole vector in two.
        const auto words =
            load_bytes<typename VectorOf<uint32_t, piece * sizeof(To) / 4>::type>(source);
        std::memcpy(static_cast<void*>(target), &words, sizeof words);
      });
    });
  } else if (run == 1) {
    in_pieces(1, [](To* target, const From* source) { *target = narrow<To>(widen(*source)); });
  } else if (run >= kLanes<To> || may_overrun) {
    in_pieces(kLanes<To>, [](To* target, const From* source) { store(target, load(source)); });
  } else {
    in_pieces(run,
              [run](To* target, const From* source) { store(target, load(source, run), run); });
  }
}

// The rows that one transposition moves.
template <class T>
constexpr int kSquareRows = kSquare<Real<T>> / kParts<T>;

// Copies `used` columns from `column` on, which are contiguous in `to`, while `from` is contiguous
// down them. `stored` is that count again, or AllLanes.
template <class To, class From, class Stored>
PADDLE_OPS_KERNEL void transpose_columns(const Stack<To>& to, const Stack<const From>& from,
                                         int64_t column, int used, Stored stored,
                                         ScatteredLookahead& lookahead) {
  using R = Real<From>;
  constexpr int lanes = kLanes<To>, side = kSquareRows<From>, kSquaresAtOnce = 8;
  const int64_t rows = from.rows.count, run = from.rows.run;
  const int64_t *const to_row = to.rows.at, *const from_row = from.rows.at;
  int64_t offsets[lanes];
  unroll<lanes>([&](int lane) {
    offsets[lane] = from.columns.at[column + std::min(lane, used - 1)] * kParts<From>;
  });
  uint32_t squares = 0;
  for (int64_t b = 0; b < from.matrices.count; ++b) {
    To* const target = opaque(to.start + to.matrices.at[b] + to.columns.at[column]);
    const From* const source = opaque(from.start + from.matrices.at[b]);
    const auto copy_square = [&](int64_t i, int64_t kept) __attribute__((always_inline)) {
      if (squares++ % kSquaresAtOnce == 0) lookahead.step();
      Wide<To> square[side];
      load_square<kSquare<R>>(reinterpret_cast<Wide<R>*>(square),
                              reinterpret_cast<const R*>(opaque(source + from_row[i])),
                              [&](int lane) { return offsets[lane]; });
      unroll<side>([&](int row) {
        if (row < kept) store(target + to_row[i + row], square[row], stored);
      });
    };
    if (run < side) {
      for (int64_t first = 0; first < rows; first += run) copy_square(first, run);
    } else {
      for (int64_t first = 0; first < rows; first += run)
        for (int64_t next = 0; next < run; next += side)
          copy_square(first + std::min(next, run - side), side);
    }
  }
  lookahead.count(ceil_div(squares, kSquaresAtOnce));
}

template <class To, class From>
void copy_transposing(const Stack<To>& to, const Stack<const From>& from,
                      ScatteredLookahead& lookahead) {
  constexpr int lanes = kLanes<To>;
  constexpr bool widens = sizeof(To) > sizeof(From);  // into a dense copy, which has slack
  for (int64_t first = 0; first < to.columns.count; first += to.columns.run)
    for (int64_t j = 0; j < to.columns.run; j += lanes) {
      const int used = std::min<int64_t>(lanes, to.columns.run - j);
      if (widens || used == lanes || to.has_slack) {
        transpose_columns(to, from, first + j, used, AllLanes{}, lookahead);
      } else {
        transpose_columns(to, from, first + j, used, used, lookahead);
      }
    }
}

}  // namespace stack_copy_detail

// One of the two is dense. If both have several runs in a row, those of `to` divide those of
// `from`.
template <class To, class From>
void copy_stack(Stack<To> to, Stack<const From> from, ScatteredLookahead& lookahead) {
  using namespace stack_copy_detail;
  if (to.columns.run < to.rows.run) to = to.transposed(), from = from.transposed();
  const int64_t run = to.columns.run;
  if (const int64_t rest = run < to.columns.count ? to.columns.count % run : 0) {
    const int64_t whole = to.columns.count - rest;
    copy_stack(to.some_columns(0, whole), from.some_columns(0, whole), lookahead);
    return copy_stack(to.some_columns(whole, rest), from.some_columns(whole, rest), lookahead);
  }
  if constexpr (kLanes<To> > 1) {
    const bool reads_squares = from.has_slack || from.rows.run >= kSquareRows<From>;
    if (from.columns.run < from.rows.run && run > 1 && reads_squares)
      return copy_transposing(to, from, lookahead);
  }
  copy_runs(to, from, std::min(run, from.columns.run), lookahead);
}

template <class A>
PADDLE_OPS_KERNEL void scale_stack(const Stack<A>& dense, Real<A> factor) {
  for (int64_t b = 0; b < dense.matrices.count; ++b)
    for (int64_t i = 0; i < dense.rows.count; ++i)
      for (int64_t j = 0; j < dense.columns.count; j += kLanes<A>) {
        A* const at = dense.row(b, i) + dense.columns.at[j];
        store(at, scaled(load(at), factor));
      }
}

}  // namespace paddle_ops::cpu
