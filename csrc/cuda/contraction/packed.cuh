// The packed kernel: a tiled matrix product over any axes and strides. A block finds its rows,
// columns and terms through tables of offsets, packs them into shared memory one slice of k ahead
// of the arithmetic, and keeps its tile of the result in registers.
#pragma once

#include "cuda/contraction/blocks.cuh"

namespace paddle_ops::cuda::packed {

// A block computes Rows by Columns, a thread ThreadRows by ThreadColumns, Depth terms at a time.
template <int Rows, int Columns, int ThreadRows, int ThreadColumns, int Depth>
struct Tile {
  static constexpr int kRows = Rows, kColumns = Columns, kDepth = Depth;
  static constexpr int kThreadRows = ThreadRows, kThreadColumns = ThreadColumns;
  static constexpr int kThreads = Rows / ThreadRows * (Columns / ThreadColumns);
};

template <class T, class Index>
struct PackedJob {
  Tensors<T, Index> tensors;
  Blocks<Index> blocks;
  bool along_k[2];       // an operand's quads run along k rather than along its side
  bool packable[2];      // and are one access
  bool out_packable[2];  // the result's quads are one access along m, or along n
  // Without wide stores, a thread's quad is spread out along this side, so that a warp's stores
  // are still neighbours.
  bool spread[2];
};

#ifdef __CUDACC__

// One operand's share of a block's shared memory. A negative offset lies past the end.
template <class A, class Index, int Length, int Depth>
struct alignas(16) Panel {
  // The padding spreads a quad along k over the banks.
  alignas(16) A values[2][Depth][Length + kQuad];
  SideTable<Index, Length> side;
  alignas(16) Index k_at[2][Depth];
};

// Moves one operand from global memory, through registers, to its panel.
template <class T, class Index, int Operand, int Length, int Depth, int Threads>
struct PanelLoader {
  using A = Acc<T>;
  static constexpr int kQuads = Length * Depth / kQuad, kOwn = (kQuads + Threads - 1) / Threads;

  const PackedJob<T, Index>& job;
  Panel<A, Index, Length, Depth>& panel;
  Pack<A, kQuad> held[kOwn];

  __device__ __forceinline__ void fetch(int buffer) {
    const bool along_k = job.along_k[Operand];
    const Index* fast = along_k ? panel.k_at[buffer] : panel.side.operand_at;
    const Index* slow = along_k ? panel.side.operand_at : panel.k_at[buffer];
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const unsigned quad = threadIdx.x + i * Threads;
      if (kQuads % Threads && quad >= kQuads) break;
      const Index across = slow[along_k ? quad / (Depth / kQuad) : quad / (Length / kQuad)];
      const Index* along =
          fast + kQuad * (along_k ? quad % (Depth / kQuad) : quad % (Length / kQuad));
      held[i] = {};
      if (job.packable[Operand]) {
        if ((across | *along) >= 0)
          held[i] = job.tensors.template read<kQuad>(Operand, across + *along);
      } else {
        const auto at = load_pack<kQuad>(along);
#pragma unroll
        for (int e = 0; e < kQuad; ++e)
          if ((across | at.of[e]) >= 0)
            held[i].of[e] = job.tensors.read(Operand, across + at.of[e]).of[0];
      }
    }
  }

  __device__ __forceinline__ void deposit(int buffer) {
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const unsigned quad = threadIdx.x + i * Threads;
      if (kQuads % Threads && quad >= kQuads) break;
      if (job.along_k[Operand]) {
#pragma unroll
        for (int e = 0; e < kQuad; ++e)
          panel.values[buffer][quad % (Depth / kQuad) * kQuad + e][quad / (Depth / kQuad)] =
              held[i].of[e];
      } else {
        store_pack(&panel.values[buffer][quad / (Length / kQuad)][quad % (Length / kQuad) * kQuad],
                   held[i]);
      }
    }
  }
};

// A thread's Own places on a side of Length: in quads, evenly spaced.
template <int Length, class A, int Own>
__device__ __forceinline__ void load_own(const A* places, int thread, A (&own)[Own]) {
  constexpr int run = Own < kQuad ? Own : kQuad;
#pragma unroll
  for (int first = 0; first < Own; first += run)
    unpack(load_pack<run>(places + first * (Length / Own) + thread * run), own + first);
}

// Writes sum(i, j) for every own i of one side and j of the other, Run along j at a time.
template <int Run, class T, class Index, int Across, int Along, class Sum>
__device__ __forceinline__ void write_tile(const Tensors<T, Index>& tensors, Index base,
                                           const Index (&across)[Across],
                                           const Index (&along)[Along], Sum sum) {
#pragma unroll
  for (int i = 0; i < Across; ++i) {
#pragma unroll
    for (int j = 0; j + Run <= Along; j += Run) {
      Pack<Acc<T>, Run> pack;
#pragma unroll
      for (int e = 0; e < Run; ++e) pack.of[e] = sum(i, j + e);
      if ((across[i] | along[j]) >= 0) tensors.write(blockIdx.y, base + across[i] + along[j], pack);
    }
  }
}

template <class T, class Index, class Shape>
__global__ void __launch_bounds__(Shape::kThreads, sizeof(Acc<T>) == 4 ? 512 / Shape::kThreads : 1)
    packed_kernel(const __grid_constant__ PackedJob<T, Index> job) {
  using namespace contraction;
  using A = Acc<T>;
  constexpr int rows = Shape::kRows, columns = Shape::kColumns, depth = Shape::kDepth;
  constexpr int own_rows = Shape::kThreadRows, own_columns = Shape::kThreadColumns;
  __shared__ Panel<A, Index, rows, depth> x_panel;
  __shared__ Panel<A, Index, columns, depth> y_panel;
  PanelLoader<T, Index, kX, rows, depth, Shape::kThreads> x{job, x_panel, {}};
  PanelLoader<T, Index, kY, columns, depth, Shape::kThreads> y{job, y_panel, {}};
  const int row_thread = threadIdx.x / (columns / own_columns);
  const int column_thread = threadIdx.x % (columns / own_columns);

  const auto at = job.blocks.start(blockIdx.x);
  const Index first = Index(blockIdx.y) * job.tensors.part_length,
              end = job.tensors.part_end(first);
  // Finds the terms of `slices` slices from k on, starting in the table of `buffer`.
  const auto find_terms = [&](Index k, int buffer, int slices) {
    if (int(threadIdx.x) >= slices * depth) return;
    const bool inside = Index(threadIdx.x) < end - k;
    const auto k_at = job.blocks.k(inside ? k + threadIdx.x : 0);
    buffer += threadIdx.x / depth;
    x_panel.k_at[buffer][threadIdx.x % depth] = inside ? k_at[kX] : -1;
    y_panel.k_at[buffer][threadIdx.x % depth] = inside ? k_at[kY] : -1;
  };
  x_panel.side.template fill<Shape::kThreads>(job.blocks, kX, at, job.spread[kX]);
  y_panel.side.template fill<Shape::kThreads>(job.blocks, kY, at, job.spread[kY]);
  find_terms(first, 0, 2);
  __syncthreads();
  x.fetch(0), y.fetch(0);

  A sums[own_rows][own_columns] = {};
  int buffer = 0;
  for (Index k = first; k < end; k += depth, buffer ^= 1) {
    x.deposit(buffer), y.deposit(buffer);
    __syncthreads();
    if (end - k > depth) {
      x.fetch(buffer ^ 1), y.fetch(buffer ^ 1);
      find_terms(k + 2 * depth, buffer, 1);
    }
#pragma unroll
    for (int term = 0; term < depth; ++term) {
      if (term == 8 && end - k <= 8) break;
      A own_x[own_rows], own_y[own_columns];
      load_own<rows>(x_panel.values[buffer][term], row_thread, own_x);
      load_own<columns>(y_panel.values[buffer][term], column_thread, own_y);
#pragma unroll
      for (int i = 0; i < own_rows; ++i) {
#pragma unroll
        for (int j = 0; j < own_columns; ++j)
          sums[i][j] = multiply_add(own_x[i], own_y[j], sums[i][j]);
      }
    }
  }

  Index row_at[own_rows], column_at[own_columns];
  load_own<rows>(x_panel.side.out_at, row_thread, row_at);
  load_own<columns>(y_panel.side.out_at, column_thread, column_at);
  const auto by_rows = [&](int i, int j) { return sums[i][j]; };
  if (own_columns >= kQuad && job.out_packable[kY]) {
    write_tile<kQuad>(job.tensors, at[kOut], row_at, column_at, by_rows);
  } else if (own_rows >= kQuad && job.out_packable[kX]) {
    write_tile<kQuad>(job.tensors, at[kOut], column_at, row_at,
                      [&](int j, int i) { return sums[i][j]; });
  } else {
    write_tile<1>(job.tensors, at[kOut], row_at, column_at, by_rows);
  }
}

#endif

}  // namespace paddle_ops::cuda::packed
