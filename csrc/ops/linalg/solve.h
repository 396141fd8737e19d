// What the derivatives of the solves, of cholesky and of qr are made of. All of these call
// dispatched operators, and take an undefined tensor for zero.
#pragma once

#include "ops/contraction/contraction.h"
#include "ops/linalg/product.h"

namespace paddle_ops::linalg {

// The public operators of these names.
at::Tensor solve(const at::Tensor& x, const at::Tensor& y, bool left);
at::Tensor cholesky_solve(const at::Tensor& x, const at::Tensor& y, bool upper);

// inverse(a) b, for one of the kinds that _solve names. A column of zeros gives zeros, whatever a
// is.
at::Tensor solve_keeping_zeros(const at::Tensor& a, const at::Tensor& b, std::string_view kind);

// The lower triangle, with half of the diagonal. A Hermitian matrix is that plus its adjoint.
inline at::Tensor lower_half(const at::Tensor& x) { return x.tril().add(x.tril(-1)).mul(0.5); }

inline at::Tensor plus_adjoint(const at::Tensor& x) { return x.add(x.mH()); }

}  // namespace paddle_ops::linalg
