// LU factorisation, as determinants and inverses use it, and what those operators share.
#pragma once

#include "core/backend.h"
#include "ops/linalg/operator.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::linalg {

// What one pass over a batch of square matrices gives. `value` is the sign if there is a
// `logarithm`, and otherwise the determinant. `gradient` may be undefined.
struct Factors {
  at::Tensor value, logarithm, gradient;
};

// Which lines are exchanged to bring a pivot up: rows, as in LAPACK, or columns. A triangular
// matrix needs no exchange one way, and may lose every digit the other.
enum class Pivoting { rows, columns };

struct Method {
  Pivoting pivoting = Pivoting::rows;
  bool takes_infinities = false;  // see Plan
};

// These run below autograd and inside a KernelScope, on checked square matrices. The second fills
// dense results that the caller made; if its `logarithm` is complex, only the real parts are
// written.
Factors factorize(const char* op, const at::Tensor& x, Value value, Gradient gradient,
                  Method method = {});
void factorize_into(const char* op, const at::Tensor& x, Gradient gradient, Method method,
                    Factors& results);

// inverse(x), and whether each matrix is not singular.
Tensors compute_inverse(const at::Tensor& x, Pivoting pivoting);

// The kernel that those would choose for matrices like x, which may be a meta tensor.
Kernel kernel_for(const at::Tensor& x, c10::Device device);

// The results through ATen's LU, for large matrices and for devices without our kernels. It
// may replace the gradient instead of filling it.
void factorize_with_aten(const at::Tensor& x, Gradient gradient, Pivoting pivoting,
                         Factors& results);

// The same, with one kernel of ours before the LU and one after, in place of some forty small
// operators.
void factorize_around_aten(const LuKernels& kernels, const Job& job, const Runtime& runtime,
                           const at::Tensor& x, Factors& results);

// ---- For derivatives, and for the stand-ins that reuse them

extern const Operator kCofactors, kFactorize, kInvert, kTorchsDet, kTorchsSlogdet;

// The tangents of all but the last result of _cofactors and of _factorize. That of the last costs
// two products, and nothing reads it unless a graph is being recorded.
Tensors determinant_tangent(const Tensors& outputs, const at::Tensor& dx);
Tensors slogdet_tangents(const Tensors& outputs, const at::Tensor& dx);

// -g v^H g: how g = inverse(x)^H changes with x along v. This map is its own adjoint.
at::Tensor change_of_inverse(const at::Tensor& g, const at::Tensor& v);
// Each matrix times its own number.
at::Tensor scale_matrices(const at::Tensor& numbers, const at::Tensor& matrices);
// The sum of conj(a) * b over each pair of matrices.
at::Tensor inner_products(const at::Tensor& a, const at::Tensor& b);

// The `for_onnx` of every operator that needs an inverse.
[[noreturn]] Tensors refuse_inverse_in_onnx(const Problem&);

}  // namespace paddle_ops::linalg
