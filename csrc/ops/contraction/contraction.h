// The contraction primitive: a sum of products of two tensors' elements, given by an Equation.
#pragma once

#include "ops/autograd/derivative.h"
#include "ops/contraction/equation.h"

namespace paddle_ops {

// Checks that x and y can be multiplied, and returns the result's dtype.
at::ScalarType product_type(const char* op, const at::Tensor& x, const at::Tensor& y,
                            const char* x_name = "x", const char* y_name = "y");

// An integer product can only be scaled by an integer.
void check_alpha(const char* op, double alpha, at::ScalarType type);

// Runs the kernels, below autograd, on arguments that were checked.
at::Tensor compute_contraction(const char* op, const at::Tensor& x, const at::Tensor& y,
                               const Equation& equation, at::IntArrayRef shape, at::ScalarType type,
                               double alpha = 1);

// Whether the user lets BLAS round operands of this dtype, as to TF32.
bool may_round_in_blas(at::ScalarType type, c10::Device device);

// Calls paddle_ops::_contract through the dispatcher. An undefined operand stands for zero, and
// gives an undefined result.
at::Tensor contract(const at::Tensor& x, const at::Tensor& y, const Equation& equation,
                    c10::SymIntArrayRef shape, double alpha = 1);

}  // namespace paddle_ops
