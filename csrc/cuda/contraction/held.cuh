// The held kernel: one long 16-bit operand times many narrow matrices, on tensor cores. A batched
// product would read the long one again for each. Here a warp holds columns of several matrices in
// its registers, and the rows stream past them through shared memory.
//
// The tensor cores may get the terms and the columns in any order. So a lane takes eight
// neighbouring terms, and ends with eight neighbouring results: every access is 16 bytes wide.
#pragma once

#include "core/unroll.h"
#include "cuda/contraction/tensor_cores.cuh"
#include "cuda/copies.cuh"
#include "cuda/indexer.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda::held {

using namespace contraction;

constexpr int kWarps = 8, kBlocksAtOnce = 2;
constexpr int kPack = 8, kSpan = 4 * kPack;  // terms or columns of one lane, and of four
constexpr int kSlices = kDeepestHeld / kSpan, kTiles = kSpan / 8;
constexpr int kRows = 32, kStages = 4;        // in one stage of shared memory, and their number
constexpr int kPitch = kDeepestHeld + kSpan;  // neighbouring rows then use different banks

using Terms = Pack<uint32_t, kPack / 2>;
template <class T>
using Stage = T[kRows][kPitch];

template <class T>
struct HeldJob {
  const T *x, *y;
  T* out;
  float alpha;
  Indexer<int32_t, 3> columns;
  int m, n, k, rows_per_block, x_row_stride, out_row_stride, y_k_stride;
  bool packable[2];
};

#ifdef __CUDACC__

// This lane's terms of one column, with zeros past K.
template <class T>
__device__ __forceinline__ void load_column(const HeldJob<T>& job, int at, Terms (&to)[kSlices]) {
  unroll<kSlices>([&](int slice) {
    const int first = slice * kSpan + threadIdx.x % 4 * kPack;
    Pack<T, kPack> terms = {};
    if (job.packable[kY]) {
      if (first < job.k) terms = load_pack<kPack>(job.y + at + first);
    } else if (first < job.k) {
      unroll<kPack>([&](int i) { terms.of[i] = job.y[at + (first + i) * job.y_k_stride]; });
    }
    to[slice] = bit_cast<Terms>(terms);
  });
}

template <class T>
__device__ __forceinline__ void fetch_rows(const HeldJob<T>& job, int first, int end,
                                           Stage<T>& stage) {
  constexpr int packs = kDeepestHeld / kPack, together = kWarps * kWarp / packs;
  const int k = threadIdx.x % packs * kPack;
  unroll<kRows / together>([&](int i) {
    const int row = i * together + threadIdx.x / packs;
    if (k >= job.k || first + row >= end) return;
    const T* const from = job.x + (first + row) * job.x_row_stride + k;
    if (job.packable[kX]) return start_fetch_pack(&stage[row][k], from);
#pragma unroll 1
    for (int e = 0; e < kPack; ++e) stage[row][k + e] = from[e];
  });
  group_fetches();
}

template <class T, int Slices>
__global__ void __launch_bounds__(kWarps* kWarp, kBlocksAtOnce)
    held_kernel(const __grid_constant__ HeldJob<T> job) {
  __shared__ alignas(16) Stage<T> stages[kStages];
  const int begin = blockIdx.y * job.rows_per_block, end = min(job.m, begin + job.rows_per_block);
  const int line = threadIdx.x % kWarp / 4, place = threadIdx.x % 4 * kPack;
  // Terms past K stay zero.
  if (const int k = threadIdx.x % 16 * kPack; k >= job.k)
    for (int row = threadIdx.x / 16; row < kStages * kRows; row += kWarps * kWarp / 16)
      store_pack<kPack>(&stages[row / kRows][row % kRows][k], {});
  unroll<kStages - 1>([&](int i) { fetch_rows(job, begin + i * kRows, end, stages[i]); });

  const int start = (blockIdx.x * kWarps + threadIdx.x / kWarp) * kSpan;
  const int out_at = start + place < job.n ? job.columns(start + place)[kOut] : -1;
  const int y_at = job.columns(min(start + line / 2 * kPack, job.n - kPack) + line % 2)[kY];
  Terms y[kTiles][kSlices];
  unroll<kTiles>(
      [&](int tile) { load_column(job, y_at + 2 * tile * job.columns.stride[0][kY], y[tile]); });

  for (int first = begin, turn = 0; first < end; first += kRows, ++turn) {
    await_fetches<kStages - 2>();
    __syncthreads();
    fetch_rows(job, first + (kStages - 1) * kRows, end, stages[(turn + kStages - 1) % kStages]);
    unroll<kRows / 16>([&](int part) {
      const auto* const rows = stages[turn % kStages] + 16 * part + line;
      float sums[kTiles][4] = {};
      unroll<Slices>([&](int slice) {
        const auto upper = bit_cast<Terms>(load_pack<kPack>(&rows[0][slice * kSpan + place])),
                   lower = bit_cast<Terms>(load_pack<kPack>(&rows[8][slice * kSpan + place]));
        unroll<2 * kTiles>([&](int i) {
          const int early = i / kTiles * 2, late = early + 1, tile = i % kTiles;
          multiply_tiles<T>(sums[tile],
                            {upper.of[early], lower.of[early], upper.of[late], lower.of[late]},
                            y[tile][slice].of[early], y[tile][slice].of[late]);
        });
      });
      unroll<2>([&](int half) {
        const int row = first + 16 * part + 8 * half + line;
        Pack<float, kPack> results;
        unroll<kPack>([&](int e) { results.of[e] = sums[e / 2][2 * half + e % 2] * job.alpha; });
        if (row < end && out_at >= 0)
          store_narrowed(job.out + out_at + row * job.out_row_stride, results);
      });
    });
  }
}

#endif

}  // namespace paddle_ops::cuda::held
