// The flat kernel: the broadcast map of 16-bit floats, without a sum. Tiles of an odd length would
// halve the width of their accesses, so each thread instead takes 16 bytes of the output, whatever
// rows they are in.
#pragma once

#include "core/unroll.h"
#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "math/map/elementwise.h"
#include "plan/map/plan.h"

namespace paddle_ops::cuda::flat_detail {

constexpr int kThreads = 128, kWidth = map::kFlatWidth;

template <class Functor, class T>
struct FlatJob {
  Functor functor;
  const T* inputs[2];
  T* out;
  Indexer<int32_t, 2> axes;
  int count;
  bool dense[2];  // and aligned
};

#ifdef __CUDACC__

template <class Functor, class T>
__global__ void __launch_bounds__(kThreads)
    flat_kernel(const __grid_constant__ FlatJob<Functor, T> job) {
  const int first = (blockIdx.x * kThreads + threadIdx.x) * kWidth;
  if (first >= job.count) return;
  Pack<T, kWidth> values[2];
  unroll<2>([&](int i) {
    if (job.dense[i]) values[i] = load_pack<kWidth>(job.inputs[i] + first);
  });
  if (!job.dense[0] || !job.dense[1]) {
    // Rows are no shorter than a thread's elements, so those lie in two at most.
    const auto& row = job.axes.size[0];
    const int left = min(kWidth, (row.divide(first) + 1) * row.value - first);
    const auto here = job.axes(first), next = left < kWidth ? job.axes(first + left) : here;
    unroll<2>([&](int i) {
      if (job.dense[i]) return;
      const int stride = job.axes.stride[0][i];
      const T* const from = job.inputs[i] + here[i];
      if (stride == 0) {
        const T early = *from, late = job.inputs[i][next[i]];
        unroll<kWidth>([&](int e) { values[i].of[e].bits = e < left ? early.bits : late.bits; });
      } else if (stride == 1 && left == kWidth && reinterpret_cast<uintptr_t>(from) % 16 == 0) {
        values[i] = load_pack<kWidth>(from);
      } else {
        const int jump = next[i] - here[i] - left * stride;
        unroll<kWidth>([&](int e) { values[i].of[e] = from[e * stride + (e < left ? 0 : jump)]; });
      }
    });
  }
  Pack<float, kWidth> results;
  unroll<kWidth>(
      [&](int e) { results.of[e] = job.functor(widen(values[0].of[e]), widen(values[1].of[e])); });
  store_narrowed(job.out + first, results);
}

#endif

}  // namespace paddle_ops::cuda::flat_detail
