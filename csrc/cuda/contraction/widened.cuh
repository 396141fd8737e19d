// The widened kernel: single and double precision on the float64 tensor cores. Where those are as
// fast as the float32 units, they need far fewer instructions, which leaves time for finding
// elements at any strides. No bit of an operand is lost, as it would be in TF32.
// A complex product is a real one with twice the terms and twice the columns.
#pragma once

#include "core/unroll.h"
#include "cuda/contraction/blocks.cuh"
#include "cuda/contraction/tensor_cores.cuh"
#include "cuda/copies.cuh"

namespace paddle_ops::cuda::widened {

using namespace contraction;

// A warp computes a square of real numbers with this side, in tiles.
constexpr int kSide = 32, kTileRows = 16;
constexpr int kRowTiles = kSide / kTileRows, kColumnTiles = kSide / 8;
constexpr int kThreadsAtOnce = 512;  // on a multiprocessor; with more, registers spill

// A slice of the sum has this many terms, which fill the banks of shared memory once.
template <class T>
constexpr int kDepth = 128 / sizeof(T);

// Four lanes hold a pair of real numbers each: so many terms of a sum, or columns of a tile.
template <class T>
using Pair = Pack<Real<T>, 2>;
template <class T>
constexpr int kOwn = 2 / kParts<T>;
template <class T>
constexpr int kGroup = 4 * kOwn<T>;

template <class T>
struct WidenedJob {
  Tensors<T, int32_t> tensors;
  Blocks<int32_t> blocks;
  bool packable[3];  // 16 bytes of the tensor's inner axis are one access
};

template <class T>
constexpr int threads_for(int rows, int columns) {
  return rows / kSide * (columns * kParts<T> / kSide) * kWarp;
}

#ifdef __CUDACC__

// A matrix in shared memory. Runs are permuted within each line, so that a warp's accesses
// spread over the banks. Padding the lines instead would cut each fetch into many requests.
template <class T, int Lines, int Length, int Run = kGroup<T>, int LinesAlike = 1>
struct Permuted {
  T values[Lines * Length];

  __device__ __forceinline__ T* at(unsigned line, unsigned place) {
    return values + line * Length + (place ^ line / LinesAlike * Run % kDepth<T>);
  }

  // Calls move(pointer, find(line, place), count) for this thread's share, in packs if it is
  // packable. A look-up would wait for the move before it, so several are made first.
  template <int Threads, class Find, class Move>
  __device__ __forceinline__ void for_each_piece(bool packable, Find find, Move move) {
    const auto in_pieces_of = [&](auto count) {
      constexpr int per_line = Length / count, step = Threads / per_line;
      constexpr int together = std::min(Lines / step, 8);
      const unsigned place = threadIdx.x % per_line * count,
                     line = threadIdx.x % Threads / per_line;
#pragma unroll 1
      for (int first = 0; first < Lines; first += together * step) {
        int offsets[together];
        unroll<together>([&](int i) { offsets[i] = find(first + i * step + line, place); });
        unroll<together>(
            [&](int i) { move(at(i * step + line, place) + first * Length, offsets[i], count); });
      }
    };
    packable ? in_pieces_of(std::integral_constant<int, kWidest<T> >())
             : in_pieces_of(std::integral_constant<int, 1>());
  }
};

// The sum of two offsets, or a negative number if either is.
__device__ __forceinline__ int joined(int a, int b) { return (a | b) < 0 ? -1 : a + b; }

// One slice of an operand, laid out as the operand is.
template <class T, int Length, bool AlongK>
struct Slice {
  using ByRows = Permuted<T, Length, kDepth<T> >;
  using ByTerms = Permuted<T, kDepth<T>, Length, kDepth<T> / 4, kOwn<T> >;
  std::conditional_t<AlongK, ByRows, ByTerms> matrix;

  // Lane i of each warp gives the offset of term i.
  template <int Threads, bool ThroughL1>
  __device__ __forceinline__ void start_fetch(const WidenedJob<T>& job, int operand,
                                              const SideTable<int32_t, Length>& side, int term_at) {
    matrix.template for_each_piece<Threads>(
        job.packable[operand],
        [&](int line, int place) {
          return joined(side.operand_at[AlongK ? line : place],
                        from_lane(term_at, AlongK ? place : line, kWarp));
        },
        [&](T* to, int offset, auto count) {
          start_fetch_or_clear<count, ThroughL1>(to, job.tensors.operand[operand] + offset,
                                                 offset >= 0);
        });
  }

  // This lane's share of a group of terms, at one of so many places.
  template <int Places>
  __device__ __forceinline__ Pair<T> own_terms(int first_place, int first_term) {
    const unsigned place = threadIdx.x % kWarp / (kWarp / Places), term = threadIdx.x % 4 * kOwn<T>;
    const T* first = AlongK ? matrix.at(place, first_term + term) + first_place * kDepth<T>
                            : matrix.at(term, first_place + place) + first_term * Length;
    if constexpr (AlongK || kIsComplex<T>) {
      return *reinterpret_cast<const Pair<T>*>(first);
    } else {
      return {first[0], first[Length]};
    }
  }
};

// What the two parts of x are multiplied by, for the part of the result that this lane serves.
template <class T>
__device__ __forceinline__ Pair<T> factors(Pair<T> y, const bool (&conjugate)[2]) {
  if (!kIsComplex<T>) return y;
  const bool imaginary = threadIdx.x / 4 % 2;
  const Real<T> first = imaginary ? y.of[1] : y.of[0], second = imaginary ? y.of[0] : y.of[1];
  return {imaginary && conjugate[kY] ? -first : first,
          (imaginary || conjugate[kY]) == conjugate[kX] ? -second : second};
}

// A warp's sums. The warps take a block's tiles in turn, so that an edge leaves each about as many.
template <class T, int Rows, int Columns>
struct Square {
  static constexpr int kRowStep = Rows / kRowTiles, kColumnStep = Columns / kColumnTiles;
  int row, column;              // of its first tile
  int row_tiles, column_tiles;  // that lie inside the result
  double sums[kRowTiles][kColumnTiles][4] = {};

  __device__ __forceinline__ Square(int rows_left, int columns_left) {
    const int warp = from_lane(threadIdx.x / kWarp, 0, kWarp);  // now known to be uniform
    row = warp % (Rows / kSide) * kTileRows, column = warp / (Rows / kSide) * kGroup<T>;
    row_tiles = (rows_left - row + kRowStep - 1) / kRowStep;
    column_tiles = (columns_left - column + kColumnStep - 1) / kColumnStep;
  }

  template <class Slices>
  __device__ __forceinline__ void add(Slices& slices, int terms, const bool (&conjugate)[2]) {
    if (row_tiles < 1 || column_tiles < 1) return;
    with_constant<kRowTiles>(row_tiles, [&](auto rows_inside) {
      with_constant<kColumnTiles>(column_tiles, [&](auto columns_inside) {
        constexpr int rows = decltype(rows_inside)::value,
                      columns = decltype(columns_inside)::value;
#pragma unroll
        for (int k = 0; k < kDepth<T>; k += kGroup<T>) {
          Pair<T> x[2 * rows], y[columns];
          unroll<2 * rows>([&](int i) {
            x[i] = slices.x.template own_terms<8>(row + i / 2 * kRowStep + i % 2 * 8, k);
          });
          unroll<columns>([&](int j) {
            y[j] = factors<T>(slices.y.template own_terms<kGroup<T> >(column + j * kColumnStep, k),
                              conjugate);
          });
          unroll<2 * rows * columns>([&](int e) {
            const int i = e % rows, j = e / rows % columns, term = e / rows / columns;
            multiply_tiles(sums[i][j], {x[2 * i].of[term], x[2 * i + 1].of[term]}, y[j].of[term]);
          });
          if (k + kGroup<T> >= terms) break;
        }
      });
    });
  }

  __device__ __forceinline__ void write(Permuted<T, Rows, Columns>& results, Real<T> alpha) const {
    const int lane = threadIdx.x % kWarp;
    unroll<2 * kRowTiles * kColumnTiles>([&](int e) {
      const int half = e % 2, i = e / 2 % kRowTiles, j = e / 2 / kRowTiles;
      const double* pair = sums[i][j] + 2 * half;
      T* const place = results.at(row + i * kRowStep + half * 8 + lane / 4,
                                  column + j * kColumnStep + lane % 4 * kOwn<T>);
      *reinterpret_cast<Pair<T>*>(place) = {Real<T>(pair[0]) * alpha, Real<T>(pair[1]) * alpha};
    });
  }
};

template <class T, int Rows, int Columns, bool XAlongK, bool YAlongK>
__global__ void __launch_bounds__(threads_for<T>(Rows, Columns),
                                  kThreadsAtOnce / threads_for<T>(Rows, Columns))
    widened_kernel(const __grid_constant__ WidenedJob<T> job) {
  constexpr int threads = threads_for<T>(Rows, Columns), depth = kDepth<T>;
  // A narrow block reads its long operand once, and is up to a fifth slower through L1.
  constexpr bool through_l1 = Rows > kSide && Columns * kParts<T> > kSide;
  __shared__ union alignas(128) {
    struct {
      Slice<T, Rows, XAlongK> x;
      Slice<T, Columns, YAlongK> y;
    } slices[2];
    Permuted<T, Rows, Columns>
        results;  // they leave through here, so that a warp writes whole lines
  } shared;
  __shared__ SideTable<int32_t, Rows> rows;
  __shared__ SideTable<int32_t, Columns> columns;

  const auto at = job.blocks.start(blockIdx.x);
  rows.template fill<threads>(job.blocks, kX, at),
      columns.template fill<threads>(job.blocks, kY, at);
  Square<T, Rows, Columns> square(job.blocks.length[kX] - at[kFirst + kX],
                                  job.blocks.length[kY] - at[kFirst + kY]);
  const int first = blockIdx.y * job.tensors.part_length,
            length = job.tensors.part_end(first) - first;
  // Each round fetches one slice, and adds the one before it.
#pragma unroll 1
  for (int k = 0; k - depth < length; k += depth) {
    finish_fetches();
    __syncthreads();
    const int buffer = unsigned(k) / depth % 2, term = k + threadIdx.x % kWarp;
    if (k < length) {
      const bool inside = term < length;
      const auto term_at = job.blocks.k(inside ? first + term : 0);
      auto& next = shared.slices[buffer];
      next.x.template start_fetch<threads, through_l1>(job, kX, rows, inside ? term_at[kX] : -1);
      next.y.template start_fetch<threads, through_l1>(job, kY, columns, inside ? term_at[kY] : -1);
    }
    if (k) square.add(shared.slices[buffer ^ 1], length - (k - depth), job.tensors.conjugate);
  }

  T* const partials = job.tensors.partials;
  T* const out =
      (partials ? partials + blockIdx.y * job.tensors.outputs : job.tensors.out) + at[kOut];
  __syncthreads();
  square.write(shared.results, partials ? 1 : job.tensors.alpha);
  __syncthreads();
  shared.results.template for_each_piece<threads>(
      job.packable[kOut], [&](int i, int j) { return joined(rows.out_at[i], columns.out_at[j]); },
      [&](const T* from, int offset, auto count) {
        const auto results = load_pack<count>(from);
        if (offset >= 0) store_pack(out + offset, results);
      });
}

#endif

}  // namespace paddle_ops::cuda::widened
