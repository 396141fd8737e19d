// The derivatives of a contraction, which are contractions too.
#pragma once

#include "ops/contraction/contraction.h"

namespace paddle_ops {

// alpha times one contraction of x and y.
struct Bilinear {
  Equation equation;
  double alpha = 1;

  // The three parts of a derivative::Rule.
  static derivative::Saved save(derivative::Mask wanted);
  Tensors vjp(const at::Tensor& x, const at::Tensor& y, const at::Tensor& grad,
              c10::ArrayRef<derivative::Spec> specs, derivative::Mask wanted) const;
  at::Tensor jvp(const at::Tensor& x, const at::Tensor& y, const at::Tensor& dx,
                 const at::Tensor& dy, c10::SymIntArrayRef shape) const;

  // Paddle's *_grad and *_grad_grad operators, for a product of the given shape.
  using Optional = std::optional<at::Tensor>;
  std::tuple<Optional, Optional> grad(const char* op, const at::Tensor& x, const at::Tensor& y,
                                      c10::SymIntArrayRef shape, const at::Tensor& dout,
                                      std::array<bool, 2> mask) const;
  std::tuple<Optional, Optional, Optional> grad_grad(const char* op, const at::Tensor& x,
                                                     const at::Tensor& y, c10::SymIntArrayRef shape,
                                                     const at::Tensor& dout, const Optional& ddx,
                                                     const Optional& ddy,
                                                     std::array<bool, 3> mask) const;
};

}  // namespace paddle_ops
