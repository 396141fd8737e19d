// The broadcast kernel with our own functors. The element types are shared out among a few source
// files, so that they compile side by side.
#pragma once

#include "cuda/map/flat.cuh"
#include "cuda/map/map.cuh"
#include "math/map/elementwise.h"

namespace paddle_ops::cuda {

template <class T>
void map_elements(int place, bool gradient, const map::Job& job, const Runtime& runtime) {
  const auto run = [&](auto functor, auto sums) {
    using Functor = decltype(functor);
    if constexpr ((kKindsOf<Functor> & kKindOf<T>) != 0) {
      // SmallPower's exponent is always a constant, and the flat kernel takes none.
      if constexpr (kHasFlatKernel<Functor, T> && !std::is_same_v<Functor, elementwise::SmallPower>)
        if (job.plan.flat.rank() && job.inputs[0] && job.inputs[1])
          return launch_flat<Functor, T>(functor, job, runtime);
      map_detail::launch_map<Functor, T, decltype(sums)::value>(functor, job, runtime);
    }
  };
  elementwise::visit_functor(place, gradient, run);
}

}  // namespace paddle_ops::cuda
