// slogdet, as a stacked tensor and as a pair, and the operator behind their derivatives.
//
// _factorize(x) gives the sign, the logarithm and g = inverse(x)^H, all differentiable. Its rule
// reads only those, so one factorisation serves every order. spoil.h says how it treats a singular
// matrix.
#include <ATen/ops/_linalg_slogdet.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/linalg_slogdet_native.h>
#include <ATen/ops/real.h>
#include <ATen/ops/stack.h>

#include "ops/contraction/contraction.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/references.h"
#include "ops/linalg/spoil.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace slogdet {
namespace {

using at::Tensor;
using namespace derivative;

constexpr c10::complex<double> kI(0, 1);

// ---- _factorize

Tensors factorize_reference(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const Tensors inverse = reference::inverse(x.mH());
  Tensors results = reference::slogdet(x);
  results.push_back(at::where(like_matrices(inverse[1], x), inverse[0], 0));
  return results;
}

Tensors factorize_kernel(const Problem& problem) {
  const auto [sign, logarithm, g] = factorize(problem.op, problem.inputs[0],
                                              Value::sign_and_logarithm, Gradient::inverse_or_zero);
  return {sign, logarithm, g};
}

// What multiplies g in the gradient, from the cotangents of the sign and the logarithm.
Tensor weight(const Tensor& sign, const Tensor& of_sign, const Tensor& of_logarithm) {
  if (!of_sign.defined() || !sign.is_complex()) return of_logarithm;
  const Tensor turned = contract(of_sign, sign, {"", "", "", false, true}, sign.sym_sizes());
  return plus(of_logarithm, at::imag(turned).mul(kI));
}

// g's own gradient is not spoilt here: it comes only from these rules, which have spoilt it
// already.
Tensors factorize_vjp(const Call& call, const Tensors& grads, Mask) {
  const Tensor &sign = call.outputs[0], &g = call.outputs[2];
  Tensor grad;
  if (const Tensor w = weight(sign, grads[0], grads[1]); w.defined())
    grad = scale_matrices(spoil(w.to(sign.scalar_type()), sign), g);
  if (grads[2].defined()) grad = plus(grad, change_of_inverse(g, grads[2]));
  return {grad.defined() ? grad : g.new_zeros_symint(g.sym_sizes())};
}

Tensors factorize_jvp(const Call& call, const Tensors& tangents) {
  Tensors results = slogdet_tangents(call.outputs, tangents[0]);
  results.push_back(change_of_inverse(call.outputs[2], tangents[0]));
  return results;
}

// ---- The pair

Tensors pair_kernel(const Problem& problem) {
  const Factors results =
      factorize(problem.op, problem.inputs[0], Value::sign_and_logarithm, Gradient::none);
  return {results.value, results.logarithm};
}

Tensors pair_through_factorize(const c10::OperatorHandle&, Arguments arguments) {
  const Tensor& given = arguments[0].toTensor();
  check_dense("slogdet", "x", given);
  const Tensor x = at_least_single(given), dx = x._fw_grad(kForwardLevel);
  const bool only_forward = dx.defined() && !is_recorded(x);
  const Tensors results = kFactorize(only_forward ? x._fw_primal(kForwardLevel) : x);
  if (only_forward) set_tangents(results, slogdet_tangents(results, dx));
  return {results[0].to(given.scalar_type()),
          results[1].to(c10::toRealValueType(given.scalar_type()))};
}

const Operator kPair{{
    .schema = "_slogdet_pair(Tensor x) -> (Tensor sign, Tensor logabsdet)",
    .name = "slogdet",
    .signature = "(n,n)->(),():real",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .reference = [](const Problem& problem) { return reference::slogdet(problem.inputs[0]); },
    .kernel = pair_kernel,
    .for_onnx =
        [](const Problem& problem) { return reference::slogdet_by_elimination(problem.inputs[0]); },
    .reads_lazy_views = true,
    .detour = pair_through_factorize,
    .stands_in_for =
        {reroute::above_autograd<reroute::slogdet, at::native::linalg_slogdet>(
             "aten::linalg_slogdet"),
         reroute::below_autograd<reroute::slogdet_and_factors, at::_ops::_linalg_slogdet>()},
}};

// ---- Paddle's stacked form, and its gradient operator

Tensors stack_pair(const Tensors& pair) {
  return {at::stack({pair[0], pair[1].to(pair[0].scalar_type())})};
}

Tensors stacked_reference(const Problem& problem) { return stack_pair(kPair(problem.inputs[0])); }

Tensors stacked_kernel(const Problem& problem) {
  Tensors out = problem.new_results();
  Factors results{out[0].select(0, 0), out[0].select(0, 1), {}};
  if (out[0].is_complex()) results.logarithm.zero_();
  factorize_into(problem.op, problem.inputs[0], Gradient::none, {}, results);
  return out;
}

const Operator kStacked{{
    .schema = "slogdet(Tensor x) -> Tensor",
    .name = "slogdet",
    .signature = "(n,n)->[2]()",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .reference = stacked_reference,
    .kernel = stacked_kernel,
    .for_onnx = stacked_reference,
    .reads_lazy_views = true,
    .detour = [](const c10::OperatorHandle& op,
                 Arguments arguments) { return stack_pair(pair_through_factorize(op, arguments)); },
}};

Tensor slogdet_grad(const Tensor& x, const Tensor& out, const Tensor& dout) {
  const char* op = "slogdet_grad";
  const Signature& signature = kStacked.signature();
  const auto shape = signature.check(op, x).shape_of(signature.results()[0]);
  check_companion(op, "out", out, shape, x.scalar_type(), x);
  check_companion(op, "dout", dout, shape, x.scalar_type(), x);
  const Tensors factors = kFactorize(at_least_single(x));
  const Tensor w = weight(out.select(0, 0), dout.select(0, 0), at::real(dout.select(0, 1)));
  return scale_matrices(spoil(at_least_single(w), factors[0]), factors[2]).to(x.scalar_type());
}

const Composite kGrad{"slogdet_grad(Tensor x, Tensor out, Tensor dout) -> Tensor",
                      calls<slogdet_grad>};

}  // namespace
}  // namespace slogdet

const Operator kFactorize{{
    .schema = "_factorize(Tensor x) -> (Tensor, Tensor, Tensor)",
    .name = "slogdet",
    .signature = "(n,n)->(),():real,(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .reference = slogdet::factorize_reference,
    .kernel = slogdet::factorize_kernel,
    .for_onnx = refuse_inverse_in_onnx,
    .reads_lazy_views = true,
    .rule = {[](derivative::Mask) { return derivative::Saved{{}, 0b101}; }, slogdet::factorize_vjp,
             slogdet::factorize_jvp},
}};

Tensors slogdet_tangents(const Tensors& outputs, const at::Tensor& dx) {
  const at::Tensor &sign = outputs[0],
                   trace = spoil_change(inner_products(outputs[2], dx), outputs[1], dx, sign);
  if (!sign.is_complex()) return {{}, trace};
  return {sign.mul(at::imag(trace)).mul(slogdet::kI), at::real(trace)};
}

}  // namespace paddle_ops::linalg
