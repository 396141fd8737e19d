// The broadcast kernel with our own functors. The element types are shared out among a few source
// files, so that they compile side by side.
#pragma once

#include "cuda/map/flat.cuh"
#include "cuda/map/map.cuh"
#include "math/map/elementwise.h"
#include "math/map/functor_kernels.h"

namespace paddle_ops::cuda {

template <class T>
void map_elements(int place, bool gradient, const map::Job& job, const Runtime& runtime) {
  const auto run = [&](auto functor, auto sums) {
    using Functor = decltype(functor);
    if constexpr ((kKindsOf<Functor> & kKindOf<T>) != 0) {
      if (job.plan.kernel == map::Kernel::tiles)
        return map_detail::launch_map<Functor, T, decltype(sums)::value>(functor, job, runtime);
      // SmallPower's exponent is always a constant, so it is never planned for the flat kernel.
      if constexpr (sizeof(T) == 2 && kernels_of_functor<Functor>().flat &&
                    !std::is_same_v<Functor, elementwise::SmallPower>) {
        launch_flat<Functor, T>(functor, job, runtime);
      } else {
        throw std::logic_error("paddle_ops: this functor has no flat kernel");
      }
    }
  };
  elementwise::visit_functor(place, gradient, run);
}

}  // namespace paddle_ops::cuda
