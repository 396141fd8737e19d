// The contraction primitive, paddle_ops::_contract, and what the operators built on it share.
#pragma once

#include <string_view>

#include "ops/autograd/derivative.h"

namespace paddle_ops {

// Names the last axes of x, y and the result, one letter each: {"mk", "kn", "mn"} is a matrix
// product. The axes before those line up from the right. Along any axis, an operand that lacks it
// or has size 1 is broadcast, and a result that lacks it or has size 1 is summed.
struct Equation {
  std::string_view x, y, out;
  bool conjugate_x = false, conjugate_y = false;

  static Equation parse(std::string_view text);  // "mk,kn*->mn" conjugates y
  std::string text() const;
};

// Checks that x and y can be multiplied, and returns the result's dtype.
at::ScalarType product_type(const char* op, const at::Tensor& x, const at::Tensor& y);

// An integer product can only be scaled by an integer.
void check_alpha(const char* op, double alpha, at::ScalarType type);

// Runs the kernels, below autograd, on arguments that were checked.
at::Tensor compute_contraction(const char* op, const at::Tensor& x, const at::Tensor& y,
                               const Equation& equation, at::IntArrayRef shape, at::ScalarType type,
                               double alpha = 1);

// Whether that would be faster than torch, for operands of one dtype and a result with elements.
bool contraction_beats_aten(const at::Tensor& x, const at::Tensor& y, const Equation& equation,
                            at::IntArrayRef shape, bool aten_expands);

// Calls the primitive through the dispatcher. An undefined operand gives an undefined result.
at::Tensor contract(const at::Tensor& x, const at::Tensor& y, const Equation& equation,
                    c10::SymIntArrayRef shape, double alpha = 1);

// The derivatives of any operator that is one contraction of its two inputs.
struct Bilinear {
  Equation equation;
  double alpha = 1;

  static derivative::Saved save(derivative::Mask wanted);
  derivative::Tensors vjp(const at::Tensor& x, const at::Tensor& y, const at::Tensor& grad,
                          c10::ArrayRef<derivative::Spec> specs, derivative::Mask wanted) const;
  at::Tensor jvp(const at::Tensor& x, const at::Tensor& y, const at::Tensor& dx,
                 const at::Tensor& dy, c10::SymIntArrayRef shape) const;

  // The rule of an operator whose contraction is of(call).
  template <Bilinear (*of)(const derivative::Call&)>
  static derivative::Rule rule() {
    using namespace derivative;
    return {save,
            [](const Call& call, const Tensors& grads, Mask wanted) {
              return of(call).vjp(call.inputs[0], call.inputs[1], grads[0], call.specs, wanted);
            },
            [](const Call& call, const Tensors& tangents) {
              return Tensors{of(call).jvp(call.inputs[0], call.inputs[1], tangents[0], tangents[1],
                                          call.outputs[0].sym_sizes())};
            }};
  }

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
