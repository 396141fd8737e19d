// The reduce kernel. A team of up to 32 lanes shares out one part of a long sum; each lane keeps a
// small tile of results in registers, and the team adds its tiles by shuffles at the end.
#include "core/unroll.h"
#include "cuda/contraction/kernels.cuh"
#include "cuda/copies.cuh"

namespace paddle_ops::cuda {
namespace {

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

// Loads Width terms of Side dense points, whose coordinates are the rows of a tile.
template <class T, class Index, int Side, int Width>
__device__ __forceinline__ void load_points(const Tensors<T, Index>& tensors, int operand, Index at,
                                            Pack<Acc<T>, Width> (&rows)[Side]) {
  unroll<Side * Width / kWidest<T>>([&](int pack) {
    const auto numbers = tensors.template read<kWidest<T>>(operand, at + pack * kWidest<T>);
    unroll<kWidest<T>>([&](int i) {
      const int e = pack * kWidest<T> + i;
      rows[e % Side].of[e / Side] = numbers.of[i];
    });
  });
}

// A lane loads Width neighbouring terms at once, and Batch such packs before it uses any.
template <class T, class Index, int Side, int Width, int Batch, bool OfPoints>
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
      if constexpr (OfPoints) {
        if (!inside) continue;
        load_points(job.tensors, kX, at[kX] + k_at[b][kX], x[b]);
        load_points(job.tensors, kY, at[kY] + k_at[b][kY], y[b]);
      }
#pragma unroll
      for (int i = 0; i < Side && !OfPoints; ++i) {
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

template <class T, class Index, int Side, int Width, int Batch, bool OfPoints = false>
void launch_reduce(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m.innermost(), n = plan.n.innermost();
  const int64_t row_tiles = ceil_div(m.size, Side), tiles = row_tiles * ceil_div(n.size, Side);
  const int64_t teams = plan.batch.count() * plan.parts * tiles;
  // The shuffles at the end cost as much as a few terms, so short sums get small teams.
  const int64_t terms_per_lane = Side > 1 ? 16 : Batch * Width;
  int team_shift = 2;
  while (team_shift < 5 && (terms_per_lane << team_shift) < plan.part_length) ++team_shift;

  ReduceJob<T, Index> arguments{{job, partials},
                                Indexer<Index, 3>(plan.batch),
                                Indexer<Index, 2>(plan.k),
                                Divisor<Index>(tiles),
                                Divisor<Index>(plan.parts),
                                Index(teams),
                                team_shift,
                                int(m.size),
                                int(n.size),
                                int(row_tiles),
                                {},
                                {}};
  std::copy_n(m.stride.begin(), 3, arguments.m_stride);
  std::copy_n(n.stride.begin(), 3, arguments.n_stride);
  launch(reduce_kernel<T, Index, Side, Width, Batch, OfPoints>,
         {ceil_div(teams << team_shift, kThreads), kThreads}, runtime, arguments);
}

// Whether both operands are runs of whole packs of dense points, with that many coordinates.
bool sums_points(const Job& job, int side, int width) {
  const Plan& plan = job.plan;
  const auto is_points = [&](const Axes& own, int operand, const void* data) {
    Plan flat = plan;
    flat.m = flat.n = {};
    Axis& run = flat.k[flat.k.rank() - 1];
    const bool dense = own.count() == side && own[0].stride[operand] == 1 &&
                       std::exchange(run.stride[operand], 1) == side;
    return dense && is_packable<float>(flat, flat.k, operand, data, width);
  };
  return plan.k.rank() && is_points(plan.m, kX, job.x) && is_points(plan.n, kY, job.y);
}

}  // namespace

void contract_reduce(const Job& job, void* partials, const Runtime& runtime) {
  visit_types(job.plan, [&](auto element, auto index) {
    using T = decltype(element);
    using Index = decltype(index);
    const Plan& plan = job.plan;
    constexpr int width = 16 / sizeof(T);
    const bool packable = is_packable<T>(plan, plan.k, kX, job.x, width) &&
                          is_packable<T>(plan, plan.k, kY, job.y, width);
    if (plan.m.count() * plan.n.count() > 1) {
      if constexpr (std::is_same_v<T, float> && sizeof index == 4) {
        if (packable) return launch_reduce<T, Index, 4, width, 1>(job, partials, runtime);
        if (sums_points(job, 3, width))
          return launch_reduce<T, Index, 3, width, 1, true>(job, partials, runtime);
        if (sums_points(job, 4, width))
          return launch_reduce<T, Index, 4, 1, 4, true>(job, partials, runtime);
      }
      return launch_reduce<T, Index, 4, 1, sizeof(T) <= 4 ? 4 : 1>(job, partials, runtime);
    }
    if (packable)
      return launch_reduce<T, Index, 1, width, sizeof(T) < 4 ? 2 : 4>(job, partials, runtime);
    launch_reduce<T, Index, 1, 1, 8>(job, partials, runtime);
  });
}

}  // namespace paddle_ops::cuda
