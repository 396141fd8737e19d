// ATen's LU factorisation of large matrices, on as many threads as it can safely use.
#pragma once

#include <ATen/core/Tensor.h>

namespace paddle_ops::linalg {

// Replaces a dense batch of column-major matrices, [count, n, n], with their factors, and returns
// their pivots.
at::Tensor factorize_in_place(const at::Tensor& matrices);

}  // namespace paddle_ops::linalg
