// inv, and the two operators behind it.
//
// _invert(x) gives the inverse, and says which matrices are regular: not singular. A singular
// matrix's inverse is NaN, and so is any derivative that moves it, but one that does not must be
// zero. So derivatives multiply with _inverse_product(x, y, regular, alpha), which is alpha x y,
// but zero where `regular` is false and either factor is all zeros.
#include <ATen/ops/linalg_inv_native.h>
#include <ATen/ops/where.h>

#include "ops/contraction/bilinear.h"
#include "ops/linalg/batch.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/references.h"
#include "ops/linalg/solve.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace inv {
namespace {

using at::Tensor;
using namespace derivative;

// ---- _inverse_product

Family<Kernels> zeroing_family{"zero_products"};

Tensor with_zeros(const Tensor& product, const Problem& problem) {
  const auto moves = [&](int i) { return problem.inputs[i].ne(0).any(-1).any(-1); };
  const Tensor kept = problem.inputs[2].bitwise_or(moves(0).bitwise_and(moves(1)));
  return at::where(kept.unsqueeze(-1).unsqueeze(-1), product, 0).contiguous();
}

Tensors product_reference(const Problem& problem) {
  const Tensor product = problem.inputs[0].matmul(problem.inputs[1]);
  return {with_zeros(product.mul(problem.attributes[0].toDouble()), problem)};
}

Tensors product_kernel(const Problem& problem) {
  const Tensor &x = problem.inputs[0], &y = problem.inputs[1];
  Shape<int64_t> shape(x.sizes().begin(), x.sizes().end());
  shape.back() = y.size(-1);
  const Tensor out = compute_contraction(problem.op, x, y, {"ik", "kj", "ij"}, shape,
                                         x.scalar_type(), problem.attributes[0].toDouble());
  if (out.numel() == 0 || x.numel() == 0) return {out};
  const Kernels* kernels = kernels_for(zeroing_family, problem);
  if (kernels && run_batch(*kernels, problem, {x, y, problem.inputs[2].contiguous()}, out))
    return {out};
  return {with_zeros(out, problem)};
}

Tensor product(const Tensor& x, const Tensor& y, const Tensor& regular, double alpha = 1);

Tensors product_vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Tensors& in = call.inputs;
  const double alpha = call.attributes[0].toDouble();
  return {wanted[0] ? product(grads[0], in[1].mH(), in[2], alpha) : Tensor(),
          wanted[1] ? product(in[0].mH(), grads[0], in[2], alpha) : Tensor(),
          {}};
}

Tensors product_jvp(const Call& call, const Tensors& tangents) {
  const Tensors& in = call.inputs;
  const double alpha = call.attributes[0].toDouble();
  return {
      plus(product(tangents[0], in[1], in[2], alpha), product(in[0], tangents[1], in[2], alpha))};
}

const Operator kInverseProduct{{
    .schema = "_inverse_product(Tensor x, Tensor y, Tensor regular, float alpha) -> Tensor",
    .name = "inv",
    .signature = "(m,k),(k,n),():bool->(m,n)",
    .dtypes = Dtypes::from_32_bits,
    .reference = product_reference,
    .kernel = product_kernel,
    .for_onnx = product_reference,
    .reads_lazy_views = true,
    .rule = {[](Mask wanted) { return Saved{Bilinear::save(wanted).inputs.set(2), {}}; },
             product_vjp, product_jvp},
}};

Tensor product(const Tensor& x, const Tensor& y, const Tensor& regular, double alpha) {
  return x.defined() && y.defined() ? kInverseProduct(x, y, regular, alpha)[0] : Tensor();
}

// ---- _invert and _inv

// -b v b, where b is the inverse or its adjoint.
Tensors change(const Tensor& b, const Tensor& v, const Tensor& regular) {
  return {product(product(b, v, regular), b, regular, -1)};
}

const Rule kRule{[](Mask) { return Saved{{}, 0b11}; },
                 [](const Call& call, const Tensors& grads, Mask) {
                   return change(call.outputs[0].mH(), grads[0], call.outputs[1]);
                 },
                 [](const Call& call, const Tensors& tangents) {
                   return change(call.outputs[0], tangents[0], call.outputs[1]);
                 }};

Tensor inverse_alone(const Tensor& x) {
  check_dense("inv", "x", x);
  return kInvert(at_least_single(x))[0].to(x.scalar_type());
}

const Composite kInv{"_inv(Tensor x) -> Tensor", calls<inverse_alone>, Autocast::float32};

}  // namespace
}  // namespace inv

at::Tensor times(const at::Tensor& x, const at::Tensor& y) {
  return x.defined() ? inv::product(x, y, x.new_zeros({}, at::kBool)) : x;
}

const Operator kInvert{{
    .schema = "_invert(Tensor x) -> (Tensor inverse, Tensor regular)",
    .name = "inv",
    .signature = "(n,n)->(n,n),():bool",
    .dtypes = Dtypes::from_32_bits,
    .reference = [](const Problem& problem) { return reference::inverse(problem.inputs[0]); },
    .kernel =
        [](const Problem& problem) { return compute_inverse(problem.inputs[0], Pivoting::rows); },
    .for_onnx = refuse_inverse_in_onnx,
    .reads_lazy_views = true,
    .rule = inv::kRule,
    .stands_in_for = {reroute::above_autograd<reroute::inv, at::native::linalg_inv,
                                              reroute::Errors::checked>("aten::linalg_inv")},
}};

}  // namespace paddle_ops::linalg
