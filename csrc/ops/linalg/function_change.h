// The derivatives of matrix functions and of the polar decomposition. None of them divides by a
// difference of eigenvalues, so they hold at ties.
//
// They are computed in an eigenbasis that the forward pass has kept. That is only a hint, and
// carries no derivative: those all go through the matrix itself.
#pragma once

#include "math/linalg/eigenbasis.h"
#include "ops/linalg/batch.h"

namespace paddle_ops::linalg {

inline const Driven kEigenbasis = Driven::of<InEigenbasis>("eigenbasis");

struct Function {
  const char* name;  // in the operators' calls, and so in saved programs
  int kind;
  const char* op;
};

constexpr Function kFunctions[] = {
    {"sqrt", Eigh::kRoot, "matrix_sqrth"},    {"rsqrt", Eigh::kInverseRoot, "matrix_rsqrth"},
    {"log", Eigh::kLogarithm, "matrix_logh"}, {"exp", Eigh::kExponential, "matrix_exph"},
    {"skew", InEigenbasis::kSkew, "polar"},
};

const Function& function_named(std::string_view name);

// The derivative of a function at x, along the Hermitian part of c. For "skew", it is instead the
// solution t of x t + t x = c - c^H. An undefined c stands for zero.
at::Tensor function_change(const at::Tensor& x, const at::Tensor& basis, const at::Tensor& values,
                           const at::Tensor& c, std::string_view function);

// A detour for an operator whose last attribute says whether to keep the hint, and whose last two
// results hold it. The hint has k columns.
Tensors with_basis_in_float32(const c10::OperatorHandle& op, Arguments arguments);

}  // namespace paddle_ops::linalg
