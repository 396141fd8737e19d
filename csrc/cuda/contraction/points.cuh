// The points kernel: dense runs of float32 points in three dimensions, each run with its own 3 x 3
// matrix. No access to one point can be wide, so a thread takes four, which are three packs.
#pragma once

#include "core/unroll.h"
#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda::points {

using namespace contraction;

constexpr int kThreads = 128, kPoints = kPointsInThread, kSide = kPointSide;

struct PointsJob {
  const float *points, *matrices;
  float* out;
  float alpha;
  Indexer<int32_t, 2> threads;
  int count, k_stride, n_stride;
};

#ifdef __CUDACC__

__global__ void __launch_bounds__(kThreads) points_kernel(const __grid_constant__ PointsJob job) {
  __shared__ Pack<float, kPoints> results[kThreads * kSide];
  const int thread = blockIdx.x * kThreads + threadIdx.x, lane = threadIdx.x % kWarp;
  const auto at = job.threads(min(thread, job.count - 1));
  float points[kPoints * kSide], matrix[kSide][kSide];
  unroll<kSide>([&](int i) {
    unpack(load_pack<kPoints>(job.points + at[kX] + i * kPoints), points + i * kPoints);
    unroll<kSide>(
        [&](int j) { matrix[i][j] = job.matrices[at[kY] + i * job.k_stride + j * job.n_stride]; });
  });
  unroll<kSide>([&](int pack) {
    Pack<float, kPoints> sums = {};
    unroll<kPoints>([&](int i) {
      const int e = pack * kPoints + i;
      unroll<kSide>([&](int k) {
        sums.of[i] = multiply_add(points[e / kSide * kSide + k], matrix[k][e % kSide], sums.of[i]);
      });
      sums.of[i] *= job.alpha;
    });
    results[threadIdx.x * kSide + pack] = sums;
  });
  // A warp's results follow each other, and its lanes now store neighbouring packs of them.
  __syncwarp();
  unroll<kSide>([&](int i) {
    const int place = i * kWarp + lane, pack = (thread - lane) * kSide + place;
    if (pack < job.count * kSide)
      store_pack(job.out + pack * kPoints, results[(threadIdx.x - lane) * kSide + place]);
  });
}

#endif

}  // namespace paddle_ops::cuda::points
