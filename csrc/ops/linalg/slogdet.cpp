// slogdet, on the primitive paddle_ops::_factorize.
//
// _factorize(x) returns the sign, the logarithm and g = inverse(x)^H, all differentiable. Its rule
// reads only those, so one factorisation serves every order. A singular matrix has g = 0, which
// keeps it out of any sum, and _spoil gives it NaN wherever a derivative of it is really asked for.
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>
#include <ATen/ops/stack.h>

#include "ops/checks.h"
#include "ops/contraction/contraction.h"
#include "ops/kernels.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/spoil.h"
#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using derivative::Call;
using derivative::Mask;
using derivative::Tensors;
using linalg::Gradient;
using linalg::Value;

constexpr const char* kOp = "slogdet";
const c10::complex<double> kI(0, 1);

template <bool traced>
std::tuple<Tensor, Tensor, Tensor> factorize_kernel(const Tensor& x) {
  const auto [sign, logarithm, g] =
      run_factorization<traced>(kOp, x, Value::sign_and_logarithm, Gradient::inverse_or_zero);
  return {sign, logarithm, g};
}

Tensors factorize(const Tensor& x) {
  static const auto op = find_op<decltype(factorize_kernel<true>)>("paddle_ops::_factorize");
  const auto [sign, logarithm, g] = op.call(at_least_single(x));
  return {sign, logarithm, g};
}

// What multiplies g in the gradient, from the cotangents of the sign and the logarithm.
Tensor weight(const Tensor& sign, const Tensor& of_sign, const Tensor& of_logarithm) {
  if (!of_sign.defined() || !sign.is_complex()) return of_logarithm;
  const Tensor turned = contract(of_sign, sign, {"", "", "", false, true}, sign.sym_sizes());
  return derivative::plus(of_logarithm, at::imag(turned).mul(kI));
}

// Only these rules read g, and what they multiply its change by is spoilt already.
Tensors factorize_vjp(const Call& call, const Tensors& grads, Mask) {
  const Tensor &sign = call.outputs[0], &g = call.outputs[2];
  Tensor grad;
  if (const Tensor w = weight(sign, grads[0], grads[1]); w.defined())
    grad = scale_matrices(spoil(w.to(sign.scalar_type()), sign), g);
  if (grads[2].defined()) grad = derivative::plus(grad, change_of_inverse(g, grads[2]));
  return {grad.defined() ? grad : g.new_zeros_symint(g.sym_sizes())};
}

// ---- The public operators

template <bool traced>
std::tuple<Tensor, Tensor> pair_kernel(const Tensor& x) {
  const Factors results =
      run_factorization<traced>(kOp, x, Value::sign_and_logarithm, Gradient::none);
  return {results.value, results.logarithm};
}

Tensors differentiable_pair(const Tensor& given) {
  check_square(kOp, given);
  const Tensor x = at_least_single(given), dx = x._fw_grad(derivative::kForwardLevel);
  // With no graph to record, nothing would read the tangent of g, which costs two products.
  const bool only_forward = dx.defined() && !derivative::is_recorded(x);
  Tensors results = factorize(only_forward ? x._fw_primal(derivative::kForwardLevel) : x);
  if (only_forward) derivative::set_tangents(results, slogdet_tangents(results, dx));
  return {results[0].to(given.scalar_type()),
          results[1].to(c10::toRealValueType(given.scalar_type()))};
}

Shape<c10::SymInt> stacked_shape(const char* op, const Tensor& x) {
  check_square(op, x);
  Shape<c10::SymInt> shape{2};
  shape.append(x.sym_sizes().begin(), x.sym_sizes().end() - 2);
  return shape;
}

template <bool traced>
Tensor stacked_kernel(const Tensor& x) {
  const Tensor out = new_result_symint(stacked_shape(kOp, x), x.scalar_type(), x);
  if (traced) return out;
  const Tensor logarithm = out.select(0, 1);
  if (x.is_complex()) logarithm.zero_();
  Factors results{out.select(0, 0), logarithm, {}};
  compute_factorization(kOp, x, Gradient::none, {}, results);
  return out;
}

Tensors differentiable_stacked(const Tensor& x) {
  const Tensors pair = differentiable_pair(x);
  return {at::stack({pair[0], pair[1].to(x.scalar_type())})};
}

Tensor slogdet_grad(const Tensor& x, const Tensor& out, const Tensor& dout) {
  const char* op = "slogdet_grad";
  const auto shape = stacked_shape(op, x);
  check_companion(op, "out", out, shape, x.scalar_type(), x);
  check_companion(op, "dout", dout, shape, x.scalar_type(), x);
  const Tensors factors = factorize(x);
  const Tensor w = weight(out.select(0, 0), dout.select(0, 0), at::real(dout.select(0, 1)));
  return scale_matrices(spoil(at_least_single(w), factors[0]), factors[2]).to(x.scalar_type());
}

}  // namespace

Tensors slogdet_tangents(const Tensors& outputs, const Tensor& dx) {
  const Tensor &sign = outputs[0],
               trace = spoil_change(inner_products(outputs[2], dx), outputs[1], dx, sign);
  if (!sign.is_complex()) return {{}, trace};
  return {sign.mul(at::imag(trace)).mul(kI), at::real(trace)};
}

const derivative::Rule kFactorizeRule{
    [](Mask) { return derivative::Saved{{}, 0b101}; }, factorize_vjp,
    [](const Call& call, const Tensors& tangents) {
      Tensors results = slogdet_tangents(call.outputs, tangents[0]);
      results.push_back(change_of_inverse(call.outputs[2], tangents[0]));
      return results;
    }};

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "slogdet(Tensor x) -> Tensor");
  define(library, "slogdet_grad(Tensor x, Tensor out, Tensor dout) -> Tensor");
  define(library, "_slogdet_pair(Tensor x) -> (Tensor sign, Tensor logabsdet)");
  define(library, "_factorize(Tensor x) -> (Tensor, Tensor, Tensor)");
  register_primitive<stacked_kernel<false>, stacked_kernel<true>>(library, "slogdet",
                                                                  differentiable_stacked);
  register_primitive<pair_kernel<false>, pair_kernel<true>>(library, "_slogdet_pair",
                                                            differentiable_pair);
  register_primitive<factorize_kernel<false>, factorize_kernel<true>>(library, "_factorize",
                                                                      kFactorizeRule);
  for (const char* name : {"slogdet", "_slogdet_pair", "_factorize"})
    accept_lazy_views(library, name);
  register_composite<slogdet_grad>(library, "slogdet_grad");
}

}  // namespace paddle_ops
