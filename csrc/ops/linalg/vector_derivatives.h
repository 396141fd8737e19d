// What the derivatives of eigenvectors and of singular vectors are made of. All of these call
// dispatched operators. A vector has no derivative where its value ties with another.
#pragma once

#include "ops/linalg/signature.h"
#include "ops/linalg/solve.h"

namespace paddle_ops::linalg {

inline at::Tensor diagonal_of(const at::Tensor& x) { return x.diagonal(0, -2, -1); }
inline at::Tensor off_diagonal(const at::Tensor& x) { return x.triu(1).add(x.tril(-1)); }
inline at::Tensor hermitian_part(const at::Tensor& x) { return plus_adjoint(x.mul(0.5)); }

// Stands for a cotangent of zero, where an operator takes no undefined tensor.
inline at::Tensor without_columns(const at::Tensor& x) { return x.detach().slice(-1, 0, 0); }
inline bool has_columns(const at::Tensor& x) {
  return !TORCH_GUARD_OR_FALSE(x.sym_size(-1).sym_eq(0));
}
inline void check_all_columns_or_none(const char* op, const Signature::Sizes& sizes) {
  const c10::SymInt& k = *sizes.find('k');
  TORCH_CHECK_VALUE(TORCH_GUARD_OR_FALSE(k.sym_eq(0)) || agree(k, *sizes.find('n')), op,
                    ": the cotangent of the vectors must have all of their columns, or none");
}

// x / by. Where `by` is zero or NaN, it is zero if x is, and otherwise NaN.
at::Tensor quotient(const at::Tensor& x, const at::Tensor& by);

// Entry (i, j) over values(j) - values(i), without the diagonal.
at::Tensor over_gaps(const at::Tensor& x, const at::Tensor& values);

// Whether each value equals another.
at::Tensor is_tied(const at::Tensor& values);

// A zero for each matrix, on an axis of size 1, whose derivative is NaN if any value `is_rough`.
// Added to a first derivative, it keeps the second from being finite and wrong.
at::Tensor kink(const at::Tensor& values, const at::Tensor& is_rough);

// The same, for adding to a gradient. It is NaN itself if the loss uses a vector whose value ties.
at::Tensor kink_of_gradient(const at::Tensor& values, const at::Tensor& is_rough,
                            const at::Tensor& is_used);

// ---- Complex vectors keep their leading entries real; see math/linalg/spectrum.h.

// The diagonal matrix d for which change + vectors d does so.
at::Tensor turn_to_keep_phases(const at::Tensor& vectors, const at::Tensor& change);

// The adjoint. `inner` has the sums of the products of the vectors with their cotangents.
at::Tensor untwisted(const at::Tensor& grad, const at::Tensor& vectors, const at::Tensor& inner);

}  // namespace paddle_ops::linalg
