// For large matrices, ATen computes the LU. These kernels scale the matrices before it, and make
// the results from its factors afterwards; see AtenJob.
#pragma once

#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "math/linalg/matrices.h"

namespace paddle_ops::cuda::around_aten {

using namespace linalg;

constexpr int kWarps = 16;        // a block takes this many rows, or a warp's width of columns
constexpr int kSpoilt = 1 << 20;  // the exponent of a row that is not finite

template <class A>
struct AroundJob {
  Matrices<A> io;
  Indexer<int64_t, 1> batch;
  A* factors;
  int32_t* exponents;
  const int32_t* pivots;
  const A* inverses;
  int blocks;  // for each matrix
};

#ifdef __CUDACC__

// A thread's matrix, and its place in the block.
template <class A>
struct Place {
  const AroundJob<A>& job;
  int64_t n = job.io.n, matrix = blockIdx.x / job.blocks, offset = job.batch(matrix)[0];
  int block = blockIdx.x % job.blocks, warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  int32_t *rows = job.exponents + 2 * n * matrix, *columns = rows + n;

  __device__ Doubled<A> entry(int i, int j) const { return job.io.entry(offset, i, j); }
};

template <class A>
__global__ void __launch_bounds__(kWarps* kWarp)
    measure_rows(const __grid_constant__ AroundJob<A> job) {
  const Place<A> at{job};
  const int i = at.block * kWarps + at.warp;
  if (i >= at.n) return;
  int largest = kNoExponent;
#pragma unroll 8
  for (int j = at.lane; j < at.n; j += kWarp)
    largest = max(largest, is_finite(at.entry(i, j)) ? binary_exponent(at.entry(i, j)) : kSpoilt);
  largest = across_warp(largest, [](int a, int b) { return max(a, b); });
  if (at.lane == 0) at.rows[i] = largest == kNoExponent ? 0 : largest;
}

template <class A>
__global__ void __launch_bounds__(kWarps* kWarp)
    scale_columns(const __grid_constant__ AroundJob<A> job) {
  __shared__ int of_warp[kWarps][kWarp];
  const Place<A> at{job};
  const int j = std::min<int>(at.n - 1, at.block * kWarp + at.lane);
  int largest = kNoExponent;
#pragma unroll 8
  for (int i = at.warp; i < at.n; i += kWarps)
    largest = max(largest, binary_exponent(at.entry(i, j)) - at.rows[i]);
  of_warp[at.warp][at.lane] = largest;
  __syncthreads();
  if (at.block * kWarp + at.lane >= at.n) return;
  for (int warp = 0; warp < kWarps; ++warp) largest = max(largest, of_warp[warp][at.lane]);
  if (largest < kNoExponent / 2) largest = 0;
  if (at.warp == 0) at.columns[j] = largest;
  A* __restrict__ const column = job.factors + at.matrix * at.n * at.n + j;
#pragma unroll 8
  for (int i = at.warp; i < at.n; i += kWarps)
    column[i * at.n] = convert<A>(times_power_of_two(at.entry(i, j), -at.rows[i] - largest));
}

// Every warp multiplies the pivots for itself, and then finishes one row of the gradient.
template <class A>
__global__ void __launch_bounds__(kWarps* kWarp) finish(const __grid_constant__ AroundJob<A> job) {
  using D = Doubled<A>;
  const Place<A> at{job};
  const int i = at.block * kWarps + at.warp;
  if (i >= (job.io.gradients ? at.n : 1)) return;
  Determinant<D> product;
  bool spoilt = false, singular = false;
#pragma unroll 4
  for (int64_t k = at.lane; k < at.n; k += kWarp) {
    const D pivot = convert<D>(job.factors[at.matrix * at.n * at.n + k * (at.n + 1)]);
    const int exponent = binary_exponent(pivot);
    spoilt |= at.rows[k] == kSpoilt, singular |= magnitude(pivot) == 0;
    // If the elimination overflowed, the result must be NaN and not a wrong number.
    product.multiply(is_finite(pivot) ? times_power_of_two(pivot, -exponent) : not_a_number<D>());
    product.exponent += exponent + at.rows[k] + at.columns[k];
    product.negate_if(job.pivots[at.matrix * at.n + k] != k + 1);
  }
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    product.exponent += exchange(product.exponent, distance);
    product.multiply(exchange(product.mantissa, distance));
  }
  singular = __any_sync(kWholeWarp, singular);
  spoilt = __any_sync(kWholeWarp, spoilt || (!singular && !is_finite(product.mantissa)));
  if (i == 0 && at.lane == 0)
    spoilt || singular ? job.io.write_zero_or_nan(at.matrix, spoilt ? not_a_number<A>() : A{})
                       : job.io.write_value(at.matrix, product);
  if (!job.io.gradients) return;

  if (job.io.gradient_kind != Gradient::cofactors) product = {};
  const bool transposes = job.io.transposes_gradient;
  const A* __restrict__ const inverse = job.inverses + at.matrix * at.n * at.n;
  A* __restrict__ const row = job.io.gradients + (at.matrix * at.n + i) * at.n;
#pragma unroll 4
  for (int j = at.lane; j < at.n; j += kWarp) {
    const int down = transposes ? j : i, across = transposes ? i : j;
    const D entry = convert<D>(inverse[across * at.n + down]) * product.mantissa;
    const int64_t power = product.exponent - at.rows[down] - at.columns[across];
    row[j] = spoilt     ? not_a_number<A>()
             : singular ? job.io.singular_gradient()
                        : job.io.as_gradient(convert<A>(times_power_of_two(entry, power)));
  }
}

#endif

}  // namespace paddle_ops::cuda::around_aten
