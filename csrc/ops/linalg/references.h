// Determinants and inverses with ATen's operators, for lowered programs. Each first scales the rows
// and columns by powers of two, so that nothing overflows on the way, as in our kernels.
#pragma once

#include "ops/autograd/derivative.h"

namespace paddle_ops::linalg::reference {

at::Tensor determinant(const at::Tensor& x);

// The sign and the logarithm. The second function needs no LU operator, which ONNX lacks.
Tensors slogdet(const at::Tensor& x);
Tensors slogdet_by_elimination(const at::Tensor& x);

// The inverse, which is NaN for a singular matrix, and whether each matrix is not singular.
Tensors inverse(const at::Tensor& x);

// The conjugate of the cofactor matrix, and its derivative along v. Both go through the singular
// value decomposition, which serves a singular matrix too.
at::Tensor cofactors(const at::Tensor& x);
at::Tensor cofactor_change(const at::Tensor& x, const at::Tensor& v);

}  // namespace paddle_ops::linalg::reference
