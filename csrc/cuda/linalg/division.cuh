// Dividing by a pivot whose reciprocal is known.
#pragma once

#include "core/number.h"
#include "cuda/values.cuh"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

// As divided(value, by) wherever a real quotient is exact, at the cost of two multiply-adds.
template <class A>
__device__ __forceinline__ A divided_by_inverse(A value, A by, A inverse) {
  const A rough = value * inverse;
  return multiply_add(multiply_add(-rough, by, value), inverse, rough);
}

#endif

}  // namespace paddle_ops::cuda
