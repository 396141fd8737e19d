// Launching the last step of split-K. Users' own operators include this, so it has no source file.
#pragma once

#include "core/axes.h"
#include "cuda/launch.h"
#include "cuda/parts.cuh"

namespace paddle_ops::cuda {

// out[i] = alpha * (the sum over p of partials[p * outputs + i]), in a fixed order.
template <class T>
void add_parts(T* out, const Acc<T>* partials, int64_t outputs, int64_t parts, Real<Acc<T>> alpha,
               const Runtime& runtime) {
  using namespace parts_detail;
  const int width = std::max(std::min<int64_t>(8, next_power_of_two(outputs)),
                             kThreads / next_power_of_two(ceil_div(parts, 8)));
  const Grid grid{ceil_div(outputs, width), kThreads};
  const Parts<T> job{partials, out, alpha, outputs, parts, width};
#ifdef __CUDACC__
  launch(add_parts_kernel<T>, grid, runtime, job);
#else
  launch<T>({"cuda/parts.cuh", "parts_detail::add_parts_kernel"}, {}, grid, runtime, job);
#endif
}

}  // namespace paddle_ops::cuda
