// The batched kernel: dense batches of matrices too large for the tiny kernel to read through L1,
// and too small to fill the packed kernel's tiles. A block copies a run of them into shared memory
// as they are, and each thread computes a square of one product.
#pragma once

#include "core/unroll.h"
#include "cuda/copies.cuh"
#include "cuda/indexer.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda::batched {

using namespace contraction;

constexpr int kThreads = 128;
constexpr int kSharedBytes = 40 << 10;

// One tensor's matrices in shared memory.
struct Run {
  Divisor<int32_t> size;
  int gap, start;
};

template <class T>
struct BatchedJob {
  const T* operand[2];
  T* out;
  T alpha;
  Run run[3];
  Divisor<int32_t> squares, column_squares;
  int count, together, m, n, k, row_squares;
  int side_stride[2], k_stride[2];
};

#ifdef __CUDACC__

// A thread's rows lie row_squares apart, and its columns likewise, so neighbours read other banks.
template <class T, int Side>
__device__ __forceinline__ void multiply_square(const BatchedJob<T>& job, const T* x, const T* y,
                                                T* out, int row, int column) {
  const T *rows[Side], *columns[Side];
  unroll<Side>([&](int i) {
    rows[i] = x + min(row + i * job.row_squares, job.m - 1) * job.side_stride[kX];
    columns[i] = y + min(column + i * job.column_squares.value, job.n - 1) * job.side_stride[kY];
  });
  T sums[Side][Side] = {};
#pragma unroll 2
  for (int k = 0; k < job.k; ++k) {
    T a[Side], b[Side];
    unroll<Side>([&](int i) {
      a[i] = rows[i][k * job.k_stride[kX]], b[i] = columns[i][k * job.k_stride[kY]];
    });
    unroll<Side * Side>([&](int e) {
      sums[e / Side][e % Side] = multiply_add(a[e / Side], b[e % Side], sums[e / Side][e % Side]);
    });
  }
  unroll<Side * Side>([&](int e) {
    const int i = row + e / Side * job.row_squares,
              j = column + e % Side * job.column_squares.value;
    if (i < job.m && j < job.n) out[i * job.n + j] = sums[e / Side][e % Side] * job.alpha;
  });
}

template <class T, int Side>
__global__ void __launch_bounds__(kThreads)
    batched_kernel(const __grid_constant__ BatchedJob<T> job) {
  const int first = blockIdx.x * job.together, matrices = min(job.together, job.count - first);
  T* const shared = dynamic_shared<T>();
  const auto places_in = [&](const Run& run) {
    return [&](int e) { return shared + run.start + e + run.size.divide(e) * run.gap; };
  };
  unroll<2>([&](int operand) {
    const int size = job.run[operand].size.value;
    start_fetch(job.operand[operand] + first * size, matrices * size, threadIdx.x, kThreads,
                places_in(job.run[operand]));
  });
  finish_fetches();
  __syncthreads();
  for (int task = threadIdx.x; task < matrices * job.squares.value; task += kThreads) {
    const int matrix = job.squares.divide(task), square = task - matrix * job.squares.value;
    const int row = job.column_squares.divide(square);
    const auto in = [&](const Run& run) {
      return shared + run.start + matrix * (run.size.value + run.gap);
    };
    multiply_square<T, Side>(job, in(job.run[kX]), in(job.run[kY]), in(job.run[kOut]), row,
                             square - row * job.column_squares.value);
  }
  __syncthreads();
  const int size = job.run[kOut].size.value;
  deliver(job.out + first * size, matrices * size, threadIdx.x, kThreads, places_in(job.run[kOut]));
}

#endif

}  // namespace paddle_ops::cuda::batched
