// The reduce kernel. A team of up to 32 lanes shares out one part of a long sum; each lane keeps a
// small tile of results in registers, and the team adds its tiles by shuffles at the end.
#pragma once

#include "cuda/contraction/tensors.cuh"
#include "cuda/copies.cuh"
#include "cuda/indexer.cuh"

namespace paddle_ops::cuda::reduce {

using namespace contraction;

constexpr int kThreads = 128;

template <class T, class Index>
struct ReduceJob {
  Tensors<T, Index> tensors;
  Indexer<Index, 3> batch;
  Indexer<Index, 2> k;
  Divisor<Index> tiles, parts;
  Index teams;
  int team_shift;  // a team has 2^team_shift lanes
  int m, n, row_tiles;
  Index m_stride[3], n_stride[3];
};

#ifdef __CUDACC__

// A lane loads Width neighbouring terms at once, and Batch such packs before it uses any.
template <class T, class Index, int Side, int Width, int Batch>
__global__ void __launch_bounds__(kThreads)
    reduce_kernel(const __grid_constant__ ReduceJob<T, Index> job) {
  using A = Acc<T>;
  const int team_size = 1 << job.team_shift, lane = threadIdx.x & (team_size - 1);
  const Index team =
      (Index(blockIdx.x) * (kThreads >> job.team_shift)) + (threadIdx.x >> job.team_shift);
  // Idle teams stay for the shuffles.
  const bool active = team < job.teams;
  const Index sum_number = job.tiles.divide(team), matrix = job.parts.divide(sum_number);
  const int tile = team - sum_number * job.tiles.value;
  const Index part = sum_number - matrix * job.parts.value;
  const int row = Side > 1 ? tile % job.row_tiles * Side : 0;
  const int column = Side > 1 ? tile / job.row_tiles * Side : 0;
  const auto at = job.batch(active ? matrix : 0);

  A sums[Side][Side] = {};
  Total<A> total{};  // a lone result can afford a second level of summation
  // The parts of a lone sum take turns, so that the GPU as a whole reads its operands in order.
  const Index together = Batch * Width * team_size,
              onward = Side == 1 ? together * job.parts.value : together;
  const Index first = part * (Side == 1 ? together : job.tensors.part_length);
  const Index end = !active ? 0 : Side == 1 ? job.tensors.length : job.tensors.part_end(first);
  for (Index k = first + lane * Width; k<end; k = end - k> onward ? k + onward : end) {
    Pack<A, Width> x[Batch][Side] = {}, y[Batch][Side] = {};
    OffsetsOf<Index, 2> k_at[Batch];
#pragma unroll
    for (int b = 0; b < Batch; ++b)
      k_at[b] = job.k(k + b * Width * team_size < end ? k + b * Width * team_size : k);
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      const bool inside = k + b * Width * team_size < end;
#pragma unroll
      for (int i = 0; i < Side; ++i) {
        if (inside && row + i < job.m)
          x[b][i] = job.tensors.template read<Width>(
              kX, at[kX] + k_at[b][kX] + (row + i) * job.m_stride[kX]);
        if (inside && column + i < job.n)
          y[b][i] = job.tensors.template read<Width>(
              kY, at[kY] + k_at[b][kY] + (column + i) * job.n_stride[kY]);
      }
    }
#pragma unroll
    for (int term = 0; term < Batch * Width; ++term) {
#pragma unroll
      for (int i = 0; i < Side * Side; ++i)
        sums[i / Side][i % Side] =
            multiply_add(x[term / Width][i / Side].of[term % Width],
                         y[term / Width][i % Side].of[term % Width], sums[i / Side][i % Side]);
    }
    if constexpr (Side == 1) total.add(sums[0][0]), sums[0][0] = A{};
  }
  if constexpr (Side == 1) sums[0][0] = total.value();

  for (int distance = team_size / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < Side * Side; ++i)
      sums[i / Side][i % Side] =
          sums[i / Side][i % Side] + exchange(sums[i / Side][i % Side], distance);
  }
  if (!active || lane != 0) return;
#pragma unroll
  for (int e = 0; e < Side * Side; ++e) {
    const int i = row + e / Side, j = column + e % Side;
    if (i < job.m && j < job.n)
      job.tensors.write(part, at[kOut] + i * job.m_stride[kOut] + j * job.n_stride[kOut],
                        {sums[e / Side][e % Side]});
  }
}

#endif

}  // namespace paddle_ops::cuda::reduce
