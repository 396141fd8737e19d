// inv, on the primitive paddle_ops::_invert, which also says which matrices are not singular.
#include <ATen/ops/where.h>

#include "ops/backend.h"
#include "ops/checks.h"
#include "ops/contraction.h"
#include "ops/factorization.h"
#include "ops/registration.h"
#include "ops/spoil.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using namespace derivative;
using namespace factorization;

constexpr const char* kOp = "inv";

template <bool traced>
std::tuple<Tensor, Tensor> invert_kernel(const Tensor& x) {
  check_square(kOp, x);
  const Factors results = run_factorization<traced>(
      kOp, traced ? x : x.mH(), Value::sign_and_logarithm, Gradient::inverse_or_nan);
  return {results.gradient, traced ? new_result_symint(results.value.sym_sizes(), at::kBool, x)
                                   : results.value.ne(0)};
}

// -b v b, where b is the inverse or its adjoint.
Tensor change(const Call& call, const Tensor& v, bool adjoint) {
  const Tensor &inverse = call.outputs[0], &regular = call.outputs[1];
  const Tensor b = at::where(like_matrices(regular, inverse), inverse, 0);
  const Tensor left = contract(b, v, {adjoint ? "ki" : "ik", "kj", "ij", adjoint}, b.sym_sizes());
  return spoil_change(
      contract(left, b, {"ik", adjoint ? "jk" : "kj", "ij", false, adjoint}, b.sym_sizes(), -1),
      inverse, v, regular);
}

const Rule kRule{[](Mask) { return Saved{{}, 0b11}; },
                 [](const Call& call, const Tensors& grads, Mask) {
                   return Tensors{change(call, grads[0], true)};
                 },
                 [](const Call& call, const Tensors& tangents) {
                   return Tensors{change(call, tangents[0], false)};
                 }};

Tensor inv(const Tensor& x) {
  static const auto op = find_op<decltype(invert_kernel<true>)>("paddle_ops::_invert");
  check_square(kOp, x);
  return std::get<0>(op.call(at_least_single(x))).to(x.scalar_type());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "_inv(Tensor x) -> Tensor");
  define(library, "_invert(Tensor x) -> (Tensor inverse, Tensor regular)");
  register_composite<inv>(library, "_inv");
  register_primitive<invert_kernel<false>, invert_kernel<true>>(library, "_invert", kRule);
  accept_lazy_views(library, "_invert");
}

}  // namespace paddle_ops
