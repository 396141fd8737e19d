// How the packed and widened kernels cut the result into blocks, and find a block's elements.
#pragma once

#include "cuda/contraction/tensors.cuh"
#include "cuda/indexer.cuh"

namespace paddle_ops::cuda {

constexpr int kQuad = 4;  // neighbouring elements that a thread moves together

// A block starts at offsets in the three tensors, and then at a first row and a first column.
constexpr int kFirst = 3;

template <class Index>
struct Blocks {
  Indexer<Index, kFirst + 2> start;
  Indexer<Index, 3> side[2];  // m and n
  Indexer<Index, 2> k;
  Index length[2];
  int64_t count;

  Blocks(const contraction::Plan& plan, int rows, int columns) : k(plan.k) {
    using namespace contraction;
    // Blocks run in the result's memory order, so that those at work together share cache lines.
    constexpr int kOrder = kFirst + 2;
    AxesOf<kOrder + 1, Axes::kCapacity> axes;
    for (const Axis& axis : plan.batch)
      axes.push({axis.size,
                 {axis.stride[kX], axis.stride[kY], axis.stride[kOut], 0, 0, axis.stride[kOut]}});
    for (int operand : {kX, kY}) {
      const Axes& own = operand == kX ? plan.m : plan.n;
      const int step = operand == kX ? rows : columns;
      side[operand] = Indexer<Index, 3>(own), length[operand] = own.count();
      AxisOf<kOrder + 1> steps{ceil_div(own.count(), step), {}};
      steps.stride[kFirst + operand] = step, steps.stride[kOrder] = Cursor(own, step).offset(kOut);
      axes.push(steps);
    }
    axes.order_by(kOrder);
    start = Indexer<Index, kFirst + 2>(axes), count = axes.count();
  }
};

#ifdef __CUDACC__

// The offsets of a block's rows or columns. A negative one lies past the end.
template <class Index, int Length>
struct SideTable {
  alignas(16) Index operand_at[Length];
  alignas(16) Index out_at[Length];

  // With `spread`, the neighbours of a quad lie a quarter of the side apart.
  template <int Threads>
  __device__ __forceinline__ void fill(const Blocks<Index>& blocks, int operand,
                                       const OffsetsOf<Index, kFirst + 2>& start,
                                       bool spread = false) {
    for (int place = threadIdx.x; place < Length; place += Threads) {
      const Index i = start[kFirst + operand] +
                      (spread ? place % kQuad * (Length / kQuad) + place / kQuad : place);
      const bool inside = i < blocks.length[operand];
      const auto at = blocks.side[operand](inside ? i : 0);
      operand_at[place] = inside ? start[operand] + at[operand] : -1;
      out_at[place] = inside ? at[contraction::kOut] : -1;
    }
  }
};

#endif

// Whether an operand's neighbours in memory are terms of a sum, rather than rows or columns.
inline bool runs_along_k(const contraction::Plan& plan, int operand) {
  const contraction::Axes& side = operand == contraction::kX ? plan.m : plan.n;
  return contraction::finest_stride(plan.k, operand) < contraction::finest_stride(side, operand);
}

}  // namespace paddle_ops::cuda
