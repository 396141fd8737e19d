// det, on the primitive paddle_ops::_cofactors, which returns the determinant and its gradient: the
// conjugate of the cofactor matrix, which a singular matrix has too.
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cross.h>
#include <ATen/ops/where.h>

#include <limits>

#include "ops/checks.h"
#include "ops/factorization.h"
#include "ops/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using derivative::Call;
using derivative::Mask;
using derivative::Tensors;
using factorization::Gradient;
using factorization::Value;

constexpr const char* kOp = "det";

template <bool traced>
std::tuple<Tensor, Tensor> cofactors_kernel(const Tensor& x) {
  const Factors results =
      run_factorization<traced>(kOp, x, Value::determinant, Gradient::cofactors);
  return {results.value, results.gradient};
}

// Up to 3x3, the derivative of the cofactors is written out, and so holds at any matrix.
Tensor change_of_small_cofactors(const Tensor& x, const Tensor& v, int64_t n) {
  if (n < 2) return v.mul(0);
  if (n == 2) return v.flip({-2, -1}).mul(at::eye(2, v.options()).mul(2).sub(1));
  const auto cross = [](const Tensor& a, const Tensor& b) {
    return at::linalg_cross(a.roll(-1, -2), b.roll(-2, -2));
  };
  return cross(x, v).add(cross(v, x));
}

// 1 for each matrix whose determinant can be divided by, and NaN for the others. The formula below
// subtracts terms that exceed its result by the condition number.
Tensor trust(const Tensor& x, const Tensor& determinant, const Tensor& cofactors) {
  const bool single = c10::toRealValueType(x.scalar_type()) == at::kFloat;
  const double epsilon = single ? 0x1p-23 : 0x1p-52, tiny = single ? 0x1p-126 : 0x1p-1022;
  const auto largest = [](const Tensor& t) { return t.detach().abs().amax({-2, -1}); };
  const Tensor size = determinant.detach().abs();
  const Tensor condition = largest(cofactors).div(size).mul(largest(x));
  const Tensor good =
      condition.lt(0x1p-6 / epsilon).logical_and(condition.gt(0)).logical_and(size.ge(tiny));
  return at::where(good, size.new_ones({}), std::numeric_limits<double>::quiet_NaN());
}

// The derivative of the second result along v, which is its own adjoint.
Tensor change_of_cofactors(const Call& call, const Tensor& v) {
  const Tensor &x = call.inputs[0], &determinant = call.outputs[0], &c = call.outputs[1];
  if (const c10::SymInt n = x.sym_size(-1); n <= 3)
    return change_of_small_cofactors(x, v, n.guard_int(__FILE__, __LINE__)).conj().resolve_conj();
  const Tensor divisor = determinant.conj().mul(trust(x, determinant, c));
  const Tensor g = c.div(divisor.unsqueeze(-1).unsqueeze(-1));
  return scale_matrices(divisor,
                        scale_matrices(inner_products(v, g), g).add(change_of_inverse(g, v)));
}

const derivative::Rule kRule{
    [](Mask) { return derivative::Saved{0b1, 0b11}; },
    [](const Call& call, const Tensors& grads, Mask) {
      return Tensors{
          derivative::plus(scale_matrices(grads[0], call.outputs[1]),
                           grads[1].defined() ? change_of_cofactors(call, grads[1]) : Tensor())};
    },
    [](const Call& call, const Tensors& tangents) {
      return Tensors{inner_products(call.outputs[1], tangents[0]),
                     change_of_cofactors(call, tangents[0])};
    }};

template <bool traced>
Tensor det_kernel(const Tensor& x) {
  return run_factorization<traced>(kOp, x, Value::determinant, Gradient::none).value;
}

Tensors differentiable_det(const Tensor& x) {
  static const auto op = find_op<decltype(cofactors_kernel<true>)>("paddle_ops::_cofactors");
  check_square(kOp, x);
  return {std::get<0>(op.call(at_least_single(x))).to(x.scalar_type())};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "_det(Tensor x) -> Tensor");
  define(library, "_cofactors(Tensor x) -> (Tensor, Tensor)");
  register_primitive<det_kernel<false>, det_kernel<true>>(library, "_det", differentiable_det);
  register_primitive<cofactors_kernel<false>, cofactors_kernel<true>>(library, "_cofactors", kRule);
  for (const char* name : {"_det", "_cofactors"}) accept_lazy_views(library, name);
}

}  // namespace paddle_ops
