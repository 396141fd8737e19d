// The tall kernel: very many dense float32 rows times one small matrix, where the rows are of no
// round length, and so no other kernel can read them in wide accesses. A warp copies 64 of them
// into shared memory as they are, and its results leave through the same place.
#pragma once

#include "core/unroll.h"
#include "cuda/copies.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda::tall {

using namespace contraction;

constexpr int kWarps = 4, kBlocksAtOnce = 3;
// A thread has this many rows, 16 apart, and every other quad of columns.
constexpr int kOwnRows = 4, kRows = kOwnRows * kWarp / 2;
static_assert(kWarps * kRows == kTallBlockRows);

struct TallJob {
  const float *x, *y;
  float* out;
  float alpha;
  int m, n, k, y_k_stride, y_n_stride;
};

#ifdef __CUDACC__

template <int Quads>
__device__ __forceinline__ void multiply_rows(const TallJob& job, float* rows, const float* y) {
  const int row = threadIdx.x % kWarp / 2, first_column = threadIdx.x % 2 * 4;
  float sums[kOwnRows][4 * Quads] = {};
#pragma unroll 2
  for (int k = 0; k < job.k; ++k) {
    float x[kOwnRows];
    unroll<kOwnRows>([&](int i) { x[i] = rows[(row + 16 * i) * job.k + k]; });
    unroll<Quads>([&](int q) {
      const auto quad = load_pack<4>(y + (k * Quads + q) * 8 + first_column);
      unroll<4 * kOwnRows>([&](int e) {
        float& sum = sums[e / 4][4 * q + e % 4];
        sum = multiply_add(x[e / 4], quad.of[e % 4], sum);
      });
    });
  }
  __syncwarp();
  unroll<kOwnRows>([&](int i) {
    float* const to = rows + (row + 16 * i) * job.n + first_column;
    unroll<4 * Quads>([&](int e) {
      const int j = e / 4 * 8 + e % 4;
      if (e / 4 + 1 < Quads || first_column + j < job.n) to[j] = sums[i][e] * job.alpha;
    });
  });
}

template <int Quads>
__global__ void __launch_bounds__(kWarps* kWarp, kBlocksAtOnce)
    tall_kernel(const __grid_constant__ TallJob job) {
  constexpr int pitch = 8 * Quads;
  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  float* const y = dynamic_shared<float>();
  float* const rows = y + job.k * pitch + warp * kRows * max(job.k, job.n);
  for (int e = threadIdx.x; e < job.k * pitch; e += kWarps * kWarp)
    y[e] = e % pitch < job.n ? job.y[e / pitch * job.y_k_stride + e % pitch * job.y_n_stride] : 0;
  __syncthreads();
  const auto place = [rows](int e) { return rows + e; };
  for (int first = (blockIdx.x * kWarps + warp) * kRows; first < job.m;
       first += gridDim.x * kWarps * kRows) {
    const int count = min(kRows, job.m - first);
    start_fetch(job.x + first * job.k, count * job.k, lane, kWarp, place);
    finish_fetches();
    __syncwarp();
    multiply_rows<Quads>(job, rows, y);
    __syncwarp();
    deliver(job.out + first * job.n, count * job.n, lane, kWarp, place);
    __syncwarp();
  }
}

#endif

}  // namespace paddle_ops::cuda::tall
