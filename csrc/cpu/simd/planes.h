// Transposing small items (rows or matrices) into a layout with one item in each SIMD lane, and
// back. A group is kLanes items. Element e of all of them is one vector, called a plane, so code
// that is written for one item runs on the whole group at once.
//
// The transposes work on squares: kSquare numbers from each of kSquare items.
#pragma once

#include "core/axes.h"
#include "cpu/simd/cache.h"

namespace paddle_ops::cpu {

// The real numbers in a 16-byte piece of a vector.
template <class R>
constexpr int kSquare = 16 / sizeof(Acc<R>);

// Transposes the square of numbers that the vectors hold in each piece.
template <class V, int Size>
PADDLE_OPS_INLINE void transpose_pieces(V (&rows)[Size]) {
  unroll<Size / 2>([&](auto) {
    V zipped[Size];
    unroll<Size>([&](auto i) {
      zipped[i] = shuffle<Zip<Size, i % 2>>(rows[i / 2], rows[i / 2 + Size / 2]);
    });
    unroll<Size>([&](auto i) { rows[i] = zipped[i]; });
  });
}

// Lane i of the result is the sum of the lanes of vectors[i]. The vectors are overwritten. Pairs
// are added within 16-byte pieces first, and then across pieces, since each such shuffle is one
// instruction.
template <class V>
PADDLE_OPS_INLINE V sum_each(V* vectors) {
  unroll<4>([&](auto level) {
    constexpr int lanes = kLanesIn<V>, piece = kSquare<LaneOf<V>>, left = lanes >> (level + 1);
    constexpr int unit = 1 << level < piece ? 1 : piece, span = unit == 1 ? piece : lanes;
    unroll<left>([&](auto i) {
      vectors[i] = shuffle<Unzip<0, unit, span>>(vectors[2 * i], vectors[2 * i + 1]) +
                   shuffle<Unzip<1, unit, span>>(vectors[2 * i], vectors[2 * i + 1]);
    });
  });
  return vectors[0];
}

template <class R>
using HalfPieces = typename VectorOf<uint64_t, kLanes<R> / kSquare<R>>::type;

// Reads kSquare numbers at from + offset(lane) for every lane of V, and keeps the first Kept
// planes.
template <int Kept, class V, class R, class Offset>
PADDLE_OPS_INLINE void load_square(V* planes, const R* from, Offset offset) {
  constexpr int size = kSquare<R>, pieces = kLanesIn<V> / size;
  V rows[size];
  unroll<size>([&](auto row) {
    const auto address = [&](int piece) { return from + offset(piece * size + row); };
    if constexpr (sizeof(R) == 2) {
      HalfPieces<R> halves{};
      unroll<pieces>([&](auto i) { halves[int{i}] = load_bytes<uint64_t>(address(i)); });
      rows[row] = widen_vector<R>(bit_cast<typename Simd<R>::Halves>(halves));
    } else if constexpr (pieces == 1) {
      rows[row] = load_bytes<V>(address(0));
    } else {
      rows[row] = bit_cast<V>(Simd<R>::template load_pieces<pieces>(address));
    }
  });
  transpose_pieces(rows);
  unroll<Kept>([&](auto i) { planes[i] = rows[i]; });
}

// Writes kSquare numbers for every lane, in the order of the lanes. Those after the first Kept are
// junk, which the caller must overwrite.
template <int Kept, class R>
PADDLE_OPS_INLINE void store_square(R* to, int64_t stride, const Wide<R>* planes) {
  constexpr int size = kSquare<R>;
  Wide<R> rows[size];
  unroll<size>([&](auto i) { rows[i] = planes[i < Kept ? i : 0]; });
  transpose_pieces(rows);
  unroll<kLanes<R>>([&](auto lane) {
    if constexpr (sizeof(R) == 2) {
      const uint64_t piece =
          bit_cast<HalfPieces<R>>(narrow_vector<R>(rows[lane % size]))[lane / size];
      std::memcpy(to + lane * stride, &piece, sizeof piece);
    } else {
      Simd<R>::template store_piece<lane / size>(
          to + lane * stride, bit_cast<typename Simd<R>::Bits>(rows[lane % size]));
    }
  });
}

// Calls visit(start) for squares that cover `length` numbers; the last may overlap its neighbour.
template <int Size, class Visit>
PADDLE_OPS_INLINE void for_each_square(int64_t length, Visit visit) {
  for (int64_t start = 0; start + Size < length; start += Size) visit(start);
  visit(length - Size);
}

// The real numbers in one T.
// One group of items: planes[e] gets from[offset(lane) + e] for e < run. Lanes from `lanes` on
// are zero.
template <class T, class Offset>
PADDLE_OPS_INLINE void gather_group(Wide<T>* planes, const T* from, Offset offset, int lanes,
                                    int64_t run) {
  using R = Real<T>;
  if constexpr (kLanes<T> > 1) {
    if (run * kParts<T> >= kSquare<R>) {
      const auto load_all = [&](auto lane_offset) {
        for_each_square<kSquare<R>>(run * kParts<T>, [&](int64_t e) {
          load_square<kSquare<R>>(reinterpret_cast<Wide<R>*>(planes) + e,
                                  reinterpret_cast<const R*>(from) + e, lane_offset);
        });
      };
      if (lanes == kLanes<T>) return load_all([&](int lane) { return offset(lane) * kParts<T>; });
      MaskOf<Wide<R>> used{};
      int64_t offsets[kLanes<T>];
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        used[lane] = lane < lanes ? -1 : 0;
        offsets[lane] = offset(std::min(lane, lanes - 1)) * kParts<T>;
      }
      load_all([&](int lane) { return offsets[lane]; });
      for (int64_t e = 0; e < run * kParts<T>; ++e) {
        Wide<R>& plane = reinterpret_cast<Wide<R>*>(planes)[e];
        plane = used ? plane : Wide<R>{};
      }
      return;
    }
  }
  for (int64_t e = 0; e < run; ++e) {
    if (!kIsComplex<T> && lanes == kLanes<T>) {
      T picked[kLanes<T>];
      unroll<kLanes<T>>([&](int lane) { picked[lane] = from[offset(lane) + e]; });
      planes[e] = load(picked);
      continue;
    }
    planes[e] = Wide<T>{};
    for (int lane = 0; lane < lanes; ++lane)
      set_lane(planes[e], lane, widen(from[offset(lane) + e]));
  }
}

// Transposes `count` items into planes. Each item is `run` contiguous elements, and they lie
// `stride` apart. Group g's planes start at planes + g * pitch.
template <class T>
PADDLE_OPS_KERNEL void gather(Wide<T>* planes, int64_t pitch, const T* from, int64_t stride,
                              int64_t count, int64_t run) {
  using R = Real<T>;
  constexpr int lanes = kLanes<T>;
  const int64_t dense = stride == run ? lanes * run : 0;
  const auto whole_groups = [&](int64_t spare, auto visit) {
    for (; count >= lanes + spare; count -= lanes, from += lanes * stride, planes += pitch) {
      prefetch(from, kStreamAhead<T>, dense);
      visit();
    }
  };
  if (run == 1 && stride == 1) {
    whole_groups(0, [&] { *planes = load(from); });
    if (count) *planes = load(from, count);
    return;
  }
  if (stride == 0) {
    whole_groups(0, [&] {
      for (int64_t e = 0; e < run; ++e) planes[e] = splat(widen(from[e]));
    });
  } else if constexpr (lanes > 1) {
    // A square reads past a short item, which is safe while more items follow.
    if (run * kParts<T> < kSquare<R>) {
      with_constant<kSquare<R> - 1>(run * kParts<T>, [&](auto kept) {
        whole_groups(kSquare<R> - kept, [&] {
          load_square<kept>(reinterpret_cast<Wide<R>*>(planes), reinterpret_cast<const R*>(from),
                            [&](int lane) { return lane * stride * kParts<T>; });
        });
      });
    }
  }
  const auto offset = [stride](int lane) { return lane * stride; };
  whole_groups(0, [&]() { gather_group(planes, from, offset, lanes, run); });
  if (count) gather_group(planes, from, offset, count, run);
}

// The reverse of gather. Nothing outside the items is written.
template <class T>
PADDLE_OPS_KERNEL void scatter(T* to, int64_t stride, int64_t count, int64_t run,
                               const Wide<T>* planes, int64_t pitch) {
  using R = Real<T>;
  constexpr int lanes = kLanes<T>;
  const int64_t dense = stride == run ? lanes * run : 0;
  const auto whole_groups = [&](int64_t spare, auto visit) {
    for (; count >= lanes + spare; count -= lanes, to += lanes * stride, planes += pitch) {
      prefetch(to, kStreamAhead<T>, dense);
      visit();
    }
  };
  if (run == 1 && stride == 1) {
    whole_groups(0, [&] { store(to, *planes); });
    if (count) store(to, *planes, count);
    return;
  }
  if constexpr (lanes > 1) {
    const auto square = [&](auto kept, int64_t e) {
      store_square<kept>(reinterpret_cast<R*>(to) + e, stride * kParts<T>,
                         reinterpret_cast<const Wide<R>*>(planes) + e);
    };
    if (run * kParts<T> >= kSquare<R>) {
      whole_groups(0, [&] {
        for_each_square<kSquare<R>>(run * kParts<T>, [&](int64_t e) {
          square(std::integral_constant<int, kSquare<R>>{}, e);
        });
      });
    } else if (stride == run) {
      // A square spills into the next item, which is written after it.
      with_constant<kSquare<R> - 1>(run * kParts<T>,
                                    [&](auto kept) { whole_groups(1, [&] { square(kept, 0); }); });
    }
  }
  for (int64_t item = 0; item < count; ++item)
    for (int64_t e = 0; e < run; ++e)
      to[item * stride + e] = narrow<T>(get_lane(planes[item / lanes * pitch + e], item % lanes));
}

// The rows or the columns of a strided matrix.
struct Side {
  int64_t size, stride;
};

// Splits a strided matrix into contiguous runs. Element (i, j) then goes to the plane i * row_step
// + j * column_step.
struct Runs {
  int64_t count, length, stride;
  int64_t row_step, column_step;

  Runs(Side rows, Side columns) {
    const bool by_rows = rows.size == 1 || (columns.size > 1 && columns.stride <= rows.stride);
    const Side outer = by_rows ? rows : columns;
    inner = by_rows ? columns : rows;
    row_step = by_rows ? inner.size : 1;
    column_step = by_rows ? 1 : inner.size;
    count = outer.size, length = inner.size, stride = outer.stride;
    if (inner.size == 1) inner.stride = 1;
    if (inner.stride == 1 && stride == length) length *= count, count = 1;
  }

  int64_t elements() const { return count * length; }

  // Calls visit(first plane, offset in memory, length) for each run.
  template <class Visit>
  void for_each(Visit visit) const {
    for (int64_t i = 0; i < count; ++i) {
      if (inner.stride == 1) {
        visit(i * length, i * stride, length);
      } else {
        for (int64_t j = 0; j < length; ++j)
          visit(i * length + j, i * stride + j * inner.stride, 1);
      }
    }
  }

 private:
  Side inner;
};

}  // namespace paddle_ops::cpu
