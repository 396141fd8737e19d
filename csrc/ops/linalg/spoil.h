// Matrices that fail, and their derivatives. To spoil a value is to replace it with NaN.
//
// A derivative must be NaN where it depends on such a matrix, and zero where it does not. Masking
// on a zero gradient alone would not do: second derivatives would be lost with it.
//
// For slogdet, a singular matrix is given an inverse of zeros, which keeps it out of every sum. Its
// derivative is then spoilt wherever the caller really asked for one. The other operators'
// derivatives are made of products and solves that give zeros for zeros, whatever the other
// operand.
#pragma once

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/where.h>

namespace paddle_ops::linalg {

// A number for each matrix, shaped to broadcast against a value that may hold whole matrices.
inline at::Tensor like_matrices(const at::Tensor& numbers, const at::Tensor& value) {
  return value.dim() > numbers.dim() ? numbers.unsqueeze(-1).unsqueeze(-1) : numbers;
}

// For each matrix. One axis at a time, which is all that torch 2.10 can do for a DTensor.
inline at::Tensor has_nonzeros(const at::Tensor& x) { return x.ne(0).any(-1).any(-1); }

// NaN for each matrix whose diagonal holds a zero or is not finite, and zero for the others.
inline at::Tensor nan_for_bad_diagonal(const at::Tensor& x) {
  const at::Tensor sizes = x.diagonal(0, -2, -1).abs();
  return sizes.div(sizes).sum(-1, true).mul(0).unsqueeze(-1);
}

// A fresh result of ATen's, made contiguous, and spoilt where `faults` is NaN.
inline at::Tensor spoil_with(const at::Tensor& result, const at::Tensor& faults) {
  if (at::isTensorSubclassLike(result)) return result.add(faults).contiguous();
  return result.contiguous().add_(faults);
}

// NaN where the determinant's sign is 0 and the value is not. Its derivatives are spoilt alike.
at::Tensor spoil(const at::Tensor& value, const at::Tensor& sign);

// For the change of a result along v: NaN where the matrix is singular and v moves it. There the
// result, which is not finite, is added in, so that further derivatives are spoilt with its own.
inline at::Tensor spoil_change(const at::Tensor& change, const at::Tensor& result,
                               const at::Tensor& v, const at::Tensor& sign) {
  const at::Tensor moved = has_nonzeros(v).logical_and(sign.logical_not());
  return spoil(change.add(at::where(like_matrices(moved, change), result, 0)),
               like_matrices(sign, change));
}

}  // namespace paddle_ops::linalg
