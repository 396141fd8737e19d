// Which kernels of the broadcast map are compiled for a functor. The kernels and the planner's
// callers both read this, so a plan never names a kernel that is missing.
#pragma once

#include "math/map/functor.h"
#include "plan/map/plan.h"

namespace paddle_ops {

// The shape of a functor, at an element type that it takes.
template <class Functor>
using SignatureOf =
    Signature<Functor, std::conditional_t<(kKindsOf<Functor> & kFloats) != 0, float,
                                          std::conditional_t<(kKindsOf<Functor> & kIntegers) != 0,
                                                             int32_t, Complex<float>>>>;

// Both kernels only save time on memory, and write no bools.
template <class Functor>
constexpr map::FunctorKernels kernels_of_functor() {
  using S = SignatureOf<Functor>;
  const bool streams = !S::kIsPredicate && !kIsCostly<Functor> && kConditionOf<Functor> < 0;
  return {/*rows=*/streams, /*boxes=*/streams};
}

}  // namespace paddle_ops
