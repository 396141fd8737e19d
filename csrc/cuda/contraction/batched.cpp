// Launching the batched kernel.
#include "cuda/contraction/batched.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace batched;

constexpr KernelTemplate kKernel{"cuda/contraction/batched.cuh", "batched::batched_kernel"};

template <class T>
void launch_batched(const Job& job, int side, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m[0], n = plan.n[0], k = plan.k[0], batch = plan.batch[0];
  const int row_squares = ceil_div(m.size, side), column_squares = ceil_div(n.size, side);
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
  launch<T>(kKernel, {side},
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
int best_side(const Plan& plan) {
  const int64_t m = plan.m[0].size, n = plan.n[0].size;
  const auto reads = [&](int side) { return side * ceil_div(m, side) * ceil_div(n, side); };
  return m * n <= 36 ? 3 : reads(5) < reads(4) ? 5 : 4;
}

}  // namespace

void contract_batched(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  const int side = job.plan.is_specialised ? best_side(job.plan) : 4;
  (job.plan.dtype == DType::float32 ? launch_batched<float> : launch_batched<double>)(job, side,
                                                                                      runtime);
}

}  // namespace paddle_ops::cuda
