// The staged kernel: batches of small 16-bit matrices, on tensor cores. A block copies whole
// matrices into shared memory, padded so that any size and alignment is as good as a round one. Its
// warps take 16 rows each, and the results leave through shared memory again, in wide stores.
#pragma once

#include "core/unroll.h"
#include "cuda/contraction/tensor_cores.cuh"
#include "cuda/indexer.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda::staged {

using namespace contraction;

constexpr int kWarps = 4, kThreads = kWarps * kWarp, kBlocksAtOnce = 10;
constexpr int kTile = 16;  // rows, columns and terms in one step of a warp
constexpr int kPack = 8;   // elements in 16 bytes

// One operand's matrix in shared memory: lines that run along its finest stride.
struct Sheet {
  int lines, length;                // that exist
  int padded_lines, padded_length;  // terms past K are zero; other padding is never looked at
  int pitch, size;
  int line_stride, stride;  // in global memory
  int piece_shift;          // a line has at most 2^piece_shift pieces: packs, or single elements
  bool along_k, packed;
};

template <class T>
struct StagedJob {
  const T* operand[2];
  T* out;
  float alpha;
  Indexer<int32_t, 2> batch;
  Sheet sheet[2];
  Divisor<int32_t> row_tiles;
  int count, together, m, n, k;
};

#ifdef __CUDACC__

// A thread keeps its place along the lines, and loads from Held of them before it stores any.
template <int Width, int Held, class T>
__device__ __forceinline__ void stage_pieces(const Sheet& sheet, const T* from, T* to, int thread,
                                             int threads) {
  const int team = min(threads, 1 << sheet.piece_shift),
            apart = max(1, threads >> sheet.piece_shift);
#pragma unroll 1
  for (int along = (thread & (team - 1)) * Width; along < sheet.padded_length;
       along += team * Width) {
    const int lines = along < sheet.length ? sheet.lines : 0;
#pragma unroll 1
    for (int line = thread >> sheet.piece_shift; line < sheet.padded_lines; line += Held * apart) {
      const T* const first = from + (line * sheet.line_stride + along * sheet.stride);
      Pack<T, Width> held[Held] = {};
      unroll<Held>([&](int i) {
        if (i * apart < lines - line)
          held[i] = load_pack<Width>(first + i * apart * sheet.line_stride);
      });
      unroll<Held>([&](int i) {
        if (i * apart < sheet.padded_lines - line)
          store_pack(to + (line + i * apart) * sheet.pitch + along, held[i]);
      });
    }
  }
}

// Reads a sheet in tiles of four 8 x 8 blocks: block b is b % 2 along its side, and b / 2 along k.
template <bool AlongK>
struct TileReader {
  uint32_t at, next_k, next_side;  // in bytes

  __device__ __forceinline__ TileReader(const Sheet& sheet, const void* from, int side) {
    const int lane = threadIdx.x % kWarp, k = lane / 16 * 8;
    side += lane & 8;
    at = __cvta_generic_to_shared(from) +
         2 * (((AlongK ? side : k) + lane % 8) * sheet.pitch + (AlongK ? k : side));
    next_k = 2 * kTile * (AlongK ? 1 : sheet.pitch),
    next_side = 2 * kTile * (AlongK ? sheet.pitch : 1);
  }

  __device__ __forceinline__ Pack<uint32_t, 4> operator()(int side, int k) const {
    Pack<uint32_t, 4> tile;
#define PADDLE_OPS_LOAD(how)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(tile.of[0]), "=r"(tile.of[1]), "=r"(tile.of[2]), "=r"(tile.of[3])  \
               : "r"(at + side * next_side + k * next_k))
    if constexpr (AlongK) {
      PADDLE_OPS_LOAD("");
    } else {
      PADDLE_OPS_LOAD(".trans");
    }
#undef PADDLE_OPS_LOAD
    return tile;
  }
};

// The results in 16 rows of one matrix, two tiles at a time.
template <bool XAlongK, bool YAlongK, class T>
__device__ __forceinline__ void multiply_rows(const StagedJob<T>& job, const T* x, const T* y,
                                              T* out, int first_row) {
  const TileReader<XAlongK> rows(job.sheet[kX], x, first_row);
  const TileReader<YAlongK> columns(job.sheet[kY], y, 0);
  const int lane = threadIdx.x % kWarp, row = first_row + lane / 4;
#pragma unroll 1
  for (int tile = 0; tile * kTile < job.n; tile += 2) {
    const int other = tile + ((tile + 1) * kTile < job.n);
    float sums[4][4] = {};
#pragma unroll 1
    for (int k = 0; k * kTile < job.k; ++k) {
      const auto a = rows(0, k), b = columns(tile, k), c = columns(other, k);
      multiply_tiles<T>(sums[0], a, b.of[0], b.of[2]),
          multiply_tiles<T>(sums[1], a, b.of[1], b.of[3]);
      multiply_tiles<T>(sums[2], a, c.of[0], c.of[2]),
          multiply_tiles<T>(sums[3], a, c.of[1], c.of[3]);
    }
    const int column = tile * kTile + 2 * (lane % 4);
    unroll<2>([&](int half) {
      T* const to = out + (row + 8 * half) * job.n + column;
      const int wanted = row + 8 * half < job.m ? job.n - column : 0;
      unroll<4>([&](int j) {
        alignas(4) T pair[2];
        store_narrowed<2>(pair, {sums[j][2 * half] * job.alpha, sums[j][2 * half + 1] * job.alpha});
        if (job.n % 2 == 0) {
          if (8 * j < wanted) store_pack(to + 8 * j, load_pack<2>(pair));
        } else {
          if (8 * j < wanted) to[8 * j] = pair[0];
          if (8 * j + 1 < wanted) to[8 * j + 1] = pair[1];
        }
      });
    });
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, kBlocksAtOnce)
    staged_kernel(const __grid_constant__ StagedJob<T> job) {
  const int first = blockIdx.x * job.together, matrices = min(job.together, job.count - first);
  const int both = job.sheet[kX].size + job.sheet[kY].size, outputs = job.m * job.n;
  T* const sheets = dynamic_shared<T>();
  // The results lie in shared memory as they will in global memory, to within 16 bytes.
  T* const out = job.out + first * outputs;
  const int shift = reinterpret_cast<uintptr_t>(out) / sizeof(T) % kPack;
  T* const results = sheets + job.together * both + shift;

  // A team takes each sheet, so that all their loads are in flight together. One that goes element
  // by element needs every thread.
  const bool packed = job.sheet[kX].packed && job.sheet[kY].packed;
  const int threads = job.together > 1 ? kWarp : packed ? kThreads / 2 : kThreads;
  for (int i = threadIdx.x / threads; i < 2 * matrices; i += kThreads / threads) {
    const Sheet& sheet = job.sheet[i % 2];
    const auto at = job.batch(first + i / 2);
    const T* const from = i % 2 ? job.operand[kY] + at[kY] : job.operand[kX] + at[kX];
    T* const to = sheets + i / 2 * both + i % 2 * job.sheet[kX].size;
    sheet.packed ? stage_pieces<kPack, 4>(sheet, from, to, threadIdx.x % threads, threads)
                 : stage_pieces<1, 13>(sheet, from, to, threadIdx.x % threads, threads);
  }
  __syncthreads();
  for (int tile = threadIdx.x / kWarp; tile < matrices * job.row_tiles.value; tile += kWarps) {
    const int matrix = job.row_tiles.divide(tile);
    const T* const x = sheets + matrix * both;
    unroll<4>([&](auto turns) {
      if (turns == job.sheet[kX].along_k + 2 * job.sheet[kY].along_k)
        multiply_rows<turns % 2, turns / 2>(job, x, x + job.sheet[kX].size,
                                            results + matrix * outputs,
                                            (tile - matrix * job.row_tiles.value) * kTile);
    });
  }
  __syncthreads();
  const int count = matrices * outputs;
  for (int e = int(threadIdx.x) * kPack - shift; e < count; e += kThreads * kPack) {
    if (e >= 0 && e + kPack <= count) {
      store_pack(out + e, load_pack<kPack>(results + e));
    } else {
      for (int i = max(e, 0); i < min(e + kPack, count); ++i) out[i] = results[i];
    }
  }
}

#endif

}  // namespace paddle_ops::cuda::staged
