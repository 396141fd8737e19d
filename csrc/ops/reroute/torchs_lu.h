// Which way torch pivots, which depends on a matrix's layout.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/version.h"

namespace paddle_ops::reroute {

// To save a copy, torch factorises the transpose of such a matrix: for a determinant, and up to
// version 2.10 for an inverse or a linear system too.
inline bool is_factorized_transposed(const at::Tensor& x) {
  return x.is_contiguous_or_false() && !x.is_complex();
}
inline bool is_solved_transposed(const at::Tensor& x) {
  return PADDLE_OPS_TORCH_VERSION <= 210 && is_factorized_transposed(x);
}

}  // namespace paddle_ops::reroute
