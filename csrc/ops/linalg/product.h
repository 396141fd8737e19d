// The matrix product that derivatives are made of. A matrix that has failed holds NaN, and so must
// any derivative that moves it, but one that does not must be zero.
#pragma once

#include <ATen/core/Tensor.h>

namespace paddle_ops::linalg {

// x y, whose batches broadcast. If either matrix is all zeros, so is the product. An undefined
// tensor stands for zero.
at::Tensor times(const at::Tensor& x, const at::Tensor& y);

// alpha x y, which looks for zeros only where `regular` is false.
at::Tensor times(const at::Tensor& x, const at::Tensor& y, const at::Tensor& regular,
                 double alpha = 1);

}  // namespace paddle_ops::linalg
