// The factorisation primitive, and what the operators built on it share.
#pragma once

#include "core/backend.h"
#include "ops/autograd/derivative.h"
#include "plan/linalg/lu.h"

namespace paddle_ops {

// Checks that x is a batch of square float or complex matrices.
void check_square(const char* op, const at::Tensor& x);

// Dense results for the kernels to fill; `logarithm` and `gradient` may be undefined. A complex
// `logarithm` gets only its real parts written.
struct Factors {
  at::Tensor value, logarithm, gradient;
};

// Which lines are exchanged to bring a pivot up: rows, as in LAPACK, or columns. A triangular
// matrix needs no exchange one way, and may lose every digit the other.
enum class Pivoting { rows, columns };

struct Method {
  Pivoting pivoting = Pivoting::rows;
  bool takes_infinities = false;  // as linalg::Plan says
};

// Uninitialised results for x, which may be a traced tensor.
Factors new_factors(const at::Tensor& x, linalg::Value value, linalg::Gradient gradient);

// Runs the kernels, below autograd, on an argument that was checked.
void compute_factorization(const char* op, const at::Tensor& x, linalg::Gradient gradient,
                           Method method, Factors& results);

// The kernel that it would choose.
linalg::Kernel kernel_for(const at::Tensor& x);

// The results through ATen's LU, for large matrices and for devices without our kernels. It
// replaces the gradient instead of filling it.
void factorize_with_aten(const at::Tensor& x, linalg::Gradient gradient, Pivoting pivoting,
                         Factors& results);

// With the back end's kernels before and after the LU, in place of some forty small operators.
void factorize_around_aten(const linalg::LuKernels& backend, const linalg::Job& job,
                           const at::Tensor& x, Factors& results);

// What _cofactor_change computes, for devices without our kernels and for lowered programs.
at::Tensor cofactor_change_by_svd(const at::Tensor& x, const at::Tensor& v);

// The operator that returns new_factors(x, value, gradient), as a kernel or, with `traced`, for
// the shapes alone.
template <bool traced>
Factors run_factorization(const char* op, const at::Tensor& x, linalg::Value value,
                          linalg::Gradient gradient, Method method = {}) {
  check_square(op, x);
  const bool is_16_bit = x.element_size() == 2;
  TORCH_CHECK_TYPE(!is_16_bit || gradient == linalg::Gradient::none, op,
                   ": x must be converted to float32 first");
  Factors results = new_factors(x, value, gradient);
  if (!traced) compute_factorization(op, x, gradient, method, results);
  return results;
}

// inverse(x), and where it is not singular.
std::tuple<at::Tensor, at::Tensor> compute_inverse(const at::Tensor& x, Pivoting pivoting);

// The derivatives of _cofactors, _factorize and _invert.
extern const derivative::Rule kCofactorsRule, kFactorizeRule, kInvertRule;

// Where no graph is recorded, nothing reads the tangent of the first two's last result, which costs
// two products. These give only the others.
derivative::Tensors determinant_tangent(const derivative::Tensors& outputs, const at::Tensor& dx);
derivative::Tensors slogdet_tangents(const derivative::Tensors& outputs, const at::Tensor& dx);

// Derivatives of a 16-bit matrix are taken in float32.
inline at::Tensor at_least_single(const at::Tensor& x) {
  return x.element_size() == 2 ? x.to(at::kFloat) : x;
}

// -g v^H g: how g = inverse(x)^H changes with x along v. This map is its own adjoint.
at::Tensor change_of_inverse(const at::Tensor& g, const at::Tensor& v);
// Each matrix times its own number.
at::Tensor scale_matrices(const at::Tensor& numbers, const at::Tensor& matrices);
// The sum of conj(a) * b over each pair of matrices.
at::Tensor inner_products(const at::Tensor& a, const at::Tensor& b);

}  // namespace paddle_ops
