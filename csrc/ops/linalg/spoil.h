// Derivatives of slogdet at singular matrices. To spoil a value is to replace it with NaN.
//
// A singular matrix is given an inverse of zeros, which keeps it out of every sum. Its derivative
// is then spoilt wherever the caller really asked for one. Masking on a zero gradient alone would
// not do: second derivatives would be lost with it.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/where.h>

namespace paddle_ops::linalg {

// A number for each matrix, shaped to broadcast against a value that may hold whole matrices.
inline at::Tensor like_matrices(const at::Tensor& numbers, const at::Tensor& value) {
  return value.dim() > numbers.dim() ? numbers.unsqueeze(-1).unsqueeze(-1) : numbers;
}

// NaN where the determinant's sign is 0 and the value is not. Its derivatives are spoilt alike.
at::Tensor spoil(const at::Tensor& value, const at::Tensor& sign);

// For the change of a result along v: NaN where the matrix is singular and v moves it. There the
// result, which is not finite, is added in, so that further derivatives are spoilt with its own.
inline at::Tensor spoil_change(const at::Tensor& change, const at::Tensor& result,
                               const at::Tensor& v, const at::Tensor& sign) {
  // One axis at a time, which is all that torch 2.10 can do for a DTensor.
  const at::Tensor moved = v.any(-1).any(-1).logical_and(sign.logical_not());
  return spoil(change.add(at::where(like_matrices(moved, change), result, 0)),
               like_matrices(sign, change));
}

}  // namespace paddle_ops::linalg
