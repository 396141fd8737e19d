// The broadcast kernel with our own functors. The element types are shared out among a few source
// files, so that they compile side by side.
#pragma once

#include "cuda/broadcast.cuh"
#include "math/elementwise.h"

namespace paddle_ops::cuda {

template <class T>
void map_elements(int place, bool gradient, const broadcast_map::Job& job, const Runtime& runtime) {
  const auto run = [&](auto functor, auto sums) {
    using Functor = decltype(functor);
    if constexpr ((kKindsOf<Functor> & kKindOf<T>) != 0)
      broadcast_detail::launch_map<Functor, T, decltype(sums)::value>(functor, job, runtime);
  };
  elementwise::visit_functor(place, gradient, run);
}

}  // namespace paddle_ops::cuda
