#pragma once

#include "plan/contraction/plan.h"

namespace paddle_ops::contraction {

inline int64_t vendor_side(DType dtype, const Limits& limits) {
  // ATen's bfloat16 product was 1.5 times as fast as ours at 27 x 50 x 11.
  if (dtype == DType::bfloat16 && limits.vendor_has_bfloat16) return limits.vendor_side / 24;
  if (limits.vendor_is_slow && is_real_float(dtype)) return kNever;
  if (dtype == DType::complex128) return limits.vendor_side_16_bytes;
  if (dtype == DType::complex64) return limits.vendor_side_complex;
  return is_16_bit_float(dtype) ? limits.vendor_side_16_bit : limits.vendor_side;
}

// Rewrites the plan as calls of the vendor's matrix product, if that is possible and pays.
bool arrange_for_vendor(Plan& plan, const Limits& limits);

}  // namespace paddle_ops::contraction
