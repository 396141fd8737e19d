// The last step of split-K: adding up the partial results of a sum that was cut into parts.
#pragma once

#include "core/rounding.h"
#include "core/sums.h"

namespace paddle_ops::cuda::parts_detail {

constexpr int kThreads = 512;

template <class T>
struct Parts {
  const Acc<T>* partials;
  T* out;
  Real<Acc<T>> alpha;
  int64_t outputs, parts;
  int width;  // outputs in a block; its other threads share out the parts
};

#ifdef __CUDACC__

template <class T>
__global__ void __launch_bounds__(kThreads) add_parts_kernel(const Parts<T> job) {
  __shared__ Acc<T> sums[kThreads];
  const int thread = threadIdx.x;
  const int64_t output = int64_t{blockIdx.x} * job.width + thread % job.width;
  Total<Acc<T>> total{};
  if (output < job.outputs) {
#pragma unroll 8
    for (int64_t part = thread / job.width; part < job.parts; part += kThreads / job.width)
      total.add(job.partials[part * job.outputs + output]);
  }
  sums[thread] = total.value();
  for (int half = kThreads / 2; half >= job.width; half /= 2) {
    __syncthreads();
    if (thread < half) sums[thread] = sums[thread] + sums[thread + half];
  }
  if (thread < job.width && output < job.outputs)
    job.out[output] = narrow<T>(scaled(sums[thread], job.alpha));
}

#endif

}  // namespace paddle_ops::cuda::parts_detail
