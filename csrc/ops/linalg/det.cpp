// det, and the two operators behind its derivatives.
//
// _cofactors(x) gives the determinant and its gradient: the conjugate of the cofactor matrix, which
// a singular matrix has too. _cofactor_change(x, v) is that gradient's derivative along v. Its own
// derivatives are made of itself, so det has right derivatives of every order at any matrix.
#include <ATen/ops/_linalg_det.h>
#include <ATen/ops/linalg_det_native.h>
#include <ATen/ops/where.h>

#include "ops/linalg/batch.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/references.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"
#include "plan/linalg/cofactor_change.h"

namespace paddle_ops::linalg {
namespace det {
namespace {

using at::Tensor;
using namespace derivative;

// ---- _cofactor_change, which is its own adjoint

Family<Kernels> change_family{"cofactor_change"};

Tensors change_kernel(const Problem& problem) {
  const Tensor &x = problem.inputs[0], &v = problem.inputs[1];
  if (x.numel() == 0) return problem.new_results();
  const Kernels* kernels = kernels_for(change_family, problem);
  if (!kernels) return {};
  if (x.size(-1) <= kLargestExpanded) {
    Tensors results = problem.new_results();
    return run_batch(*kernels, problem, {x, v}, results) ? results : Tensors();
  }
  const Factors factors =
      factorize(problem.op, distinct_matrices(x), Value::determinant, Gradient::inverse_or_nan);
  const Tensor determinants = factors.value.expand(x.sizes().slice(0, x.dim() - 2));
  const Tensor g = factors.gradient.expand(x.sizes()), out = change_of_inverse(g, v);
  return run_batch(*kernels, problem, {x, v, determinants, g}, out) ? Tensors{out} : Tensors();
}

Tensor cofactor_change(const Tensor& x, const Tensor& v);

// The derivative of cofactor_change(x, v) by x, along w. A determinant is linear in each row, so
// this is a sum over the row that w replaces, with that row left out of v and of the result.
Tensor second_change(const Tensor& x, const Tensor& v, const Tensor& w) {
  if (!w.defined()) return w;
  const c10::SymInt n = x.sym_size(-1);
  const Tensor replaced = x.new_ones_symint({n, n}, at::kBool).tril().triu().unsqueeze(-1);
  const Tensor each = cofactor_change(at::where(replaced, w.unsqueeze(-3), x.unsqueeze(-3)),
                                      at::where(replaced, 0, v.unsqueeze(-3)));
  return at::where(replaced, 0, each).sum(-3);
}

Tensors change_vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Tensor &x = call.inputs[0], &v = call.inputs[1];
  return {wanted[0] ? second_change(x, v, grads[0]) : Tensor(),
          wanted[1] ? cofactor_change(x, grads[0]) : Tensor()};
}

Tensors change_jvp(const Call& call, const Tensors& tangents) {
  const Tensor &x = call.inputs[0], &v = call.inputs[1];
  return {plus(second_change(x, v, tangents[0]), cofactor_change(x, tangents[1]))};
}

const Operator kCofactorChange{{
    .schema = "_cofactor_change(Tensor x, Tensor v) -> Tensor",
    .name = "det",
    .signature = "(n,n),(n,n)->(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .reference =
        [](const Problem& problem) {
          return Tensors{reference::cofactor_change(problem.inputs[0], problem.inputs[1])};
        },
    .kernel = change_kernel,
    .for_onnx = refuse_inverse_in_onnx,
    .rule = {[](Mask) { return Saved{0b11, {}}; }, change_vjp, change_jvp},
}};

Tensor cofactor_change(const Tensor& x, const Tensor& v) {
  return v.defined() ? kCofactorChange(x, v)[0] : v;
}

// ---- _cofactors

Tensors cofactors_reference(const Problem& problem) {
  return {reference::determinant(problem.inputs[0]), reference::cofactors(problem.inputs[0])};
}

Tensors cofactors_kernel(const Problem& problem) {
  const Factors results =
      factorize(problem.op, problem.inputs[0], Value::determinant, Gradient::cofactors);
  return {results.value, results.gradient};
}

Tensors cofactors_vjp(const Call& call, const Tensors& grads, Mask) {
  return {
      plus(scale_matrices(grads[0], call.outputs[1]), cofactor_change(call.inputs[0], grads[1]))};
}

Tensors cofactors_jvp(const Call& call, const Tensors& tangents) {
  return {determinant_tangent(call.outputs, tangents[0])[0],
          cofactor_change(call.inputs[0], tangents[0])};
}

// ---- _det

Tensors det_reference(const Problem& problem) {
  return {reference::determinant(problem.inputs[0])};
}

Tensors det_kernel(const Problem& problem) {
  return {factorize(problem.op, problem.inputs[0], Value::determinant, Gradient::none).value};
}

Tensors through_cofactors(const c10::OperatorHandle&, Arguments arguments) {
  const Tensor& given = arguments[0].toTensor();
  check_dense("det", "x", given);
  const Tensor x = at_least_single(given);
  const bool only_forward = !is_recorded(x) && has_tangent(x);
  const Tensors results = kCofactors(only_forward ? x._fw_primal(kForwardLevel) : x);
  if (only_forward) set_tangents(results, determinant_tangent(results, x._fw_grad(kForwardLevel)));
  return {results[0].to(given.scalar_type())};
}

const Operator kDet{{
    .schema = "_det(Tensor x) -> Tensor",
    .name = "det",
    .signature = "(n,n)->()",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .reference = det_reference,
    .kernel = det_kernel,
    .for_onnx = det_reference,
    .reads_lazy_views = true,
    .detour = through_cofactors,
    .stands_in_for = {reroute::above_autograd<reroute::det, at::native::linalg_det>(
                          "aten::linalg_det"),
                      reroute::below_autograd<reroute::det_and_factors, at::_ops::_linalg_det>()},
}};

}  // namespace
}  // namespace det

const Operator kCofactors{{
    .schema = "_cofactors(Tensor x) -> (Tensor, Tensor)",
    .name = "det",
    .signature = "(n,n)->(),(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .reference = det::cofactors_reference,
    .kernel = det::cofactors_kernel,
    .for_onnx = refuse_inverse_in_onnx,
    .reads_lazy_views = true,
    .rule = {[](derivative::Mask) { return derivative::Saved{0b1, 0b11}; }, det::cofactors_vjp,
             det::cofactors_jvp},
}};

Tensors determinant_tangent(const Tensors& outputs, const at::Tensor& dx) {
  return {inner_products(outputs[1], dx)};
}

}  // namespace paddle_ops::linalg
