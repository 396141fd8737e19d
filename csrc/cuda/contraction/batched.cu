// The batched kernel: dense batches of matrices too large for the tiny kernel to read through L1,
// and too small to fill the packed kernel's tiles. A block copies a run of them into shared memory
// as they are, and each thread computes a square of one product.
#include "core/unroll.h"
#include "cuda/contraction/kernels.cuh"
#include "cuda/copies.cuh"

namespace paddle_ops::cuda {
namespace {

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

template <class T, int Side>
void launch_batched(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m[0], n = plan.n[0], k = plan.k[0], batch = plan.batch[0];
  const int row_squares = ceil_div(m.size, Side), column_squares = ceil_div(n.size, Side);
  // Runs start on 16 bytes if they hold a multiple of this many matrices.
  int unit = 1, each = 0;
  Run run[3];
  for (int t : {kX, kY, kOut}) {
    const int size = batch.stride[t];
    run[t] = {Divisor<int32_t>(size), gap_after<T>(size), 0};
    while (unit * size % kWidest<T>) unit *= 2;
    each += size + run[t].gap;
  }
  const int most =
      std::min<int>(kThreads / (row_squares * column_squares), kSharedBytes / sizeof(T) / each);
  const int together = std::max(1, most / unit) * unit;
  for (int t : {kY, kOut})
    run[t].start = run[t - 1].start + together * (run[t - 1].size.value + run[t - 1].gap);
  launch(batched_kernel<T, Side>,
         {ceil_div(batch.size, together), kThreads, 1, together * each * sizeof(T)}, runtime,
         BatchedJob<T>{{static_cast<const T*>(job.x), static_cast<const T*>(job.y)},
                       static_cast<T*>(job.out),
                       T(plan.alpha),
                       {run[kX], run[kY], run[kOut]},
                       Divisor<int32_t>(row_squares * column_squares),
                       Divisor<int32_t>(column_squares),
                       int(batch.size),
                       together,
                       int(m.size),
                       int(n.size),
                       int(k.size),
                       row_squares,
                       {int(m.stride[kX]), int(n.stride[kY])},
                       {int(k.stride[kX]), int(k.stride[kY])}});
}

// A thread's square of results gets the side that needs the fewest reads of shared memory, unless
// the matrices are so small that too few threads would share one.
template <class T>
void launch_best(const Job& job, const Runtime& runtime) {
  const auto reads = [&](int side) {
    return side * ceil_div(job.plan.m[0].size, side) * ceil_div(job.plan.n[0].size, side);
  };
  if (job.plan.m[0].size * job.plan.n[0].size <= 36) return launch_batched<T, 3>(job, runtime);
  (reads(5) < reads(4) ? launch_batched<T, 5> : launch_batched<T, 4>)(job, runtime);
}

}  // namespace

void contract_batched(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  (job.plan.dtype == DType::float32 ? launch_best<float> : launch_best<double>)(job, runtime);
}

}  // namespace paddle_ops::cuda
