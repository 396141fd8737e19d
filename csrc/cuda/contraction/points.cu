// The points kernel: dense runs of float32 points in three dimensions, each run with its own 3 x 3
// matrix. No access to one point can be wide, so a thread takes four, which are three packs.
#include "core/unroll.h"
#include "cuda/contraction/kernels.cuh"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;

constexpr int kThreads = 128, kPoints = kPointsInThread, kSide = kPointSide;

struct PointsJob {
  const float *points, *matrices;
  float* out;
  float alpha;
  Indexer<int32_t, 2> threads;
  int count, k_stride, n_stride;
};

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

}  // namespace

void contract_points(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  const Plan& plan = job.plan;
  const Axis run = plan.batch.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  Axes threads = plan.batch;
  threads[threads.rank() - 1] = run.in_steps_of(kPoints);
  launch(points_kernel, {ceil_div(threads.count(), kThreads), kThreads}, runtime,
         PointsJob{static_cast<const float*>(job.x), static_cast<const float*>(job.y),
                   static_cast<float*>(job.out), float(plan.alpha), Indexer<int32_t, 2>(threads),
                   int(threads.count()), int(k.stride[kY]), int(n.stride[kY])});
}

}  // namespace paddle_ops::cuda
