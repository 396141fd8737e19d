// LU of small matrices, in registers. A team of lanes shares a matrix. Each lane holds a few whole
// columns, and gets the pivot's column by shuffles. Columns never move, and a pivot's column is
// divided by the pivot only at the end. Each step moves the rows up by one and puts the pivot's row
// last. The loop over steps thus never indexes a register array, and need not be unrolled.
#pragma once

#include "cuda/copies.cuh"
#include "cuda/indexer.cuh"
#include "cuda/linalg/lu/division.cuh"
#include "math/linalg/matrices.h"

namespace paddle_ops::cuda::registers {

using namespace linalg;

constexpr int kWarps = 2;
constexpr int kPlace = 63;  // the last bits of a pivot's key say which column it is in

// How a team shares a matrix of up to Side rows: kLanes lanes, with kOwn columns each. Fewer lanes
// need fewer shuffles, but more registers.
template <class A, int Side>
struct Layout {
  static constexpr int kWords = sizeof(A) / 4;
  static constexpr int lanes_from(int lanes) {
    const int own = ceil_div(Side, lanes);
    const bool fits = own <= (Side <= 16 ? 4 : 3) && own * Side * kWords <= 96;
    return fits || lanes == kWarp ? lanes : lanes_from(2 * lanes);
  }
  static constexpr int kLanes = lanes_from(1), kOwn = ceil_div(Side, kLanes);
  static constexpr int kMatrices = kWarp / kLanes;  // in a warp
  // With many lanes to a matrix, bank conflicts arise between its rows or columns, so each of those
  // is padded in shared memory. Otherwise only each matrix is.
  static constexpr bool kPadsLines = kLanes >= 16;
};

// Whether a thread's columns fit its registers even when a whole warp shares a matrix.
template <class A, int Side>
constexpr bool kFits = ceil_div(Side, kWarp) * Side * sizeof(A) / 4 <= 160;

template <class A>
struct RegisterJob {
  Matrices<A> io;
  Indexer<int64_t, 1> batch;
  Divisor<int32_t> side, run;
  int64_t count;
  int tile;  // elements of shared memory for each warp
  int gap;   // after each run of elements there: a matrix, or one of its lines
  bool dense, column_major;

#ifdef __CUDACC__
  __device__ __forceinline__ int place(int element) const {
    return element + run.divide(element) * gap;
  }
#endif
};

#ifdef __CUDACC__

template <class A>
__device__ __forceinline__ void load_tile(const RegisterJob<A>& job, int64_t first, int elements,
                                          A* tile) {
  const int n = job.io.n, lane = threadIdx.x % kWarp;
  if (!job.dense) {
    for (int e = lane; e < elements; e += kWarp) {
      const int row = job.side.divide(e), matrix = job.side.divide(row);
      tile[job.place(e)] = job.io.read(job.io.x, job.batch(first + matrix)[0] +
                                                     (row - matrix * n) * job.io.row_stride +
                                                     (e - row * n) * job.io.column_stride);
    }
    return;
  }
  job.io.with_stored([&](auto stored) {
    const auto* from = static_cast<const decltype(stored)*>(job.io.x) + first * n * n;
    if constexpr (std::is_same_v<decltype(stored), A>) {
      if (is_aligned(from)) {
        start_fetch(from, elements, lane, kWarp, [&](int e) { return tile + job.place(e); });
        return finish_fetches();
      }
    }
#pragma unroll 8
    for (int e = lane; e < elements; e += kWarp) tile[job.place(e)] = widen(from[e]);
  });
}

template <class A>
__device__ __forceinline__ void store_tile(const RegisterJob<A>& job, A* to, int elements,
                                           const A* tile) {
  const int lane = threadIdx.x % kWarp;
  if (is_aligned(to))
    return deliver(to, elements, lane, kWarp, [&](int e) { return tile + job.place(e); });
#pragma unroll 4
  for (int e = lane; e < elements; e += kWarp) to[e] = tile[job.place(e)];
}

template <class R>
__device__ __forceinline__ uint32_t leading_bits(R size) {
  return bit_cast<BitsOf<R>>(size) >> (8 * sizeof(R) - 32);
}

template <class A>
__device__ __noinline__ bool may_repeat_a_row(const RegisterJob<A>& job, int64_t matrix,
                                              int lanes) {
  return job.io.may_repeat_a_row(job.batch(matrix)[0], threadIdx.x % lanes, lanes);
}

template <class A, int Side>
__global__ void __launch_bounds__(kWarps* kWarp)
    register_kernel(const __grid_constant__ RegisterJob<A> job) {
  using Shape = Layout<A, Side>;
  using Columns = std::conditional_t<(Side > 32), uint64_t, uint32_t>;
  constexpr int lanes = Shape::kLanes, own = Shape::kOwn, between_exits = Side > 32 ? 8 : 4;
  __shared__ uint8_t pivot_columns[kWarps * Shape::kMatrices][Side];
  const int n = Side <= 4 ? Side : job.io.n;
  const int warp = threadIdx.x / kWarp, team = threadIdx.x % kWarp / lanes,
            lane = threadIdx.x % lanes;
  const int64_t first = (int64_t{blockIdx.x} * kWarps + warp) * Shape::kMatrices;
  if (first >= job.count) return;
  const int matrices = std::min<int64_t>(+Shape::kMatrices, job.count - first);
  A* const tile = dynamic_shared<A>() + warp * job.tile;
  const int pitch = Shape::kPadsLines ? n + job.gap : n;
  A* const matrix = tile + team * (Shape::kPadsLines ? n * pitch : n * n + job.gap);
  uint8_t* const column_of_step = pivot_columns[threadIdx.x / lanes];
  load_tile(job, first, matrices * n * n, tile);
  __syncwarp();

  A a[own][Side], inverses[own] = {};
  int steps[own] = {};
  const int row_step = job.column_major ? 1 : pitch, column_step = job.column_major ? pitch : 1;
#pragma unroll
  for (int c = 0; c < own; ++c) {
    const int j = lane + c * lanes;
#pragma unroll
    for (int i = 0; i < Side; ++i)
      a[c][i] = team < matrices && i < n && j < n ? matrix[i * row_step + j * column_step] : A{};
  }

  Determinant<A> product;
  Columns unused = ~Columns{0} >> (8 * sizeof(Columns) - n);
  PivotRange<Real<A>> range;
  int skipped = 0;
#pragma unroll(Side <= 4 ? Side : 1)
  for (int k = 0; k < n; ++k) {
    uint32_t key = 0;
#pragma unroll
    for (int c = 0; c < own; ++c) {
      const int j = lane + c * lanes;
      if (unused >> j & 1) key = max(key, (leading_bits(magnitude(a[c][0])) | kPlace) - j);
    }
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      key = max(key, exchange(key, distance));
    const unsigned column = kPlace - (key & kPlace);
    const auto in_pivot_column = [&](int i) {
      A value = a[0][i];
#pragma unroll
      for (int c = 1; c < own; ++c) value = select(column / lanes == c, a[c][i], value);
      return lanes == 1 ? value : from_lane(value, column % lanes, lanes);
    };
    const A pivot = in_pivot_column(0), inverse = reciprocal(pivot);
    range.include(magnitude(pivot));
    product.multiply(pivot);
    unused ^= Columns{1} << column;
    skipped += __popcll(unused & ((Columns{1} << column) - 1));
    if (lane == 0) column_of_step[k] = column;

    A reduced[own];
#pragma unroll
    for (int c = 0; c < own; ++c) {
      const bool is_pivot = lane + c * lanes == column;
      reduced[c] = select(is_pivot, A{}, -divided_by_inverse(a[c][0], pivot, inverse));
      if (is_pivot) inverses[c] = inverse, steps[c] = k;
    }
    const int live = job.io.gradients ? Side : n - k;
#pragma unroll
    for (int i = 1; i < Side; ++i) {
      if (Side > 4 && i % between_exits == 1 && i >= live) break;
      const A factor = in_pivot_column(i);
#pragma unroll
      for (int c = 0; c < own; ++c) a[c][i - 1] = multiply_add(factor, reduced[c], a[c][i]);
    }
#pragma unroll
    for (int c = 0; c < own; ++c)
      a[c][Side - 1] = select(lane + c * lanes == column, constant<A>(1), reduced[c]);
  }

  const bool cofactors = job.io.gradient_kind == Gradient::cofactors;
  product.negate_if(skipped % 2 == 1);
  const bool safe =
      range.is_safe() && magnitude(product.mantissa) > 0 && (!cofactors || product.is_normal());
  if (lane == 0 && team < matrices)
    safe ? job.io.write_value(first + team, product)
         : job.io.write_zero_or_nan(first + team, not_a_number<A>());
  if (job.io.gradients) {
    // Row i of the gradient is pivot i's column, and its step k belongs in pivot k's column.
    __syncwarp();
    const A determinant = cofactors ? product.value() : constant<A>(1);
#pragma unroll
    for (int i = 0; i < Side; ++i) {
      if (i < Side - n || !safe) continue;
      const int at = column_of_step[i - (Side - n)];
#pragma unroll
      for (int c = 0; c < own; ++c)
        if (lane + c * lanes < n)
          matrix[job.io.gradient_place(steps[c], at, pitch)] =
              job.io.as_gradient(a[c][i] * inverses[c] * determinant);
    }
    __syncwarp();
    store_tile(job, job.io.gradients + first * n * n, matrices * n * n, tile);
  }
  // The search for a repeated row comes last, when its registers are free. The whole team shares
  // it, since one lane alone could take longer than the rest of the launch. A NaN marks the matrix
  // for the careful kernel, and the barrier makes sure that it overwrites the value written above.
  __syncwarp();
  if (team < matrices && safe && range.may_be_noise() && may_repeat_a_row(job, first + team, lanes))
    job.io.write_zero_or_nan(first + team, not_a_number<A>());
}

#endif

}  // namespace paddle_ops::cuda::registers
