#pragma once

#include "plan/contraction/plan.h"
#include "plan/contraction/thresholds.h"

namespace paddle_ops::contraction {

inline int64_t vendor_side(DType dtype, const Thresholds& limits) {
  if (dtype == DType::complex128) return limits.blas_side_complex128;
  if (dtype == DType::complex64) return limits.blas_side_complex64;
  if (dtype == DType::bfloat16) return limits.blas_side_bfloat16;
  return dtype == DType::float16 ? limits.blas_side_float16 : limits.blas_side;
}

// Rewrites the plan as calls of the vendor's matrix product, if that is possible and pays.
bool arrange_for_vendor(Plan& plan, const Thresholds& limits);

}  // namespace paddle_ops::contraction
