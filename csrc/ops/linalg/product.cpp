#include "ops/linalg/product.h"

#include "ops/contraction/bilinear.h"
#include "ops/contraction/contraction.h"
#include "ops/linalg/batch.h"
#include "ops/linalg/spoil.h"

namespace paddle_ops::linalg {
namespace inverse_product {
namespace {

using at::Tensor;
using namespace derivative;

Family<Kernels> zeroing_family{"zero_products"};

Tensor with_zeros(const Tensor& product, const Problem& problem) {
  const Inputs& in = problem.inputs;
  const Tensor kept = in[2].bitwise_or(has_nonzeros(in[0]).bitwise_and(has_nonzeros(in[1])));
  return at::where(like_matrices(kept, product), product, 0).contiguous();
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

Tensors product_vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Tensors& in = call.inputs;
  const double alpha = call.attributes[0].toDouble();
  return {wanted[0] ? times(grads[0], in[1].mH(), in[2], alpha) : Tensor(),
          wanted[1] ? times(in[0].mH(), grads[0], in[2], alpha) : Tensor(),
          {}};
}

Tensors product_jvp(const Call& call, const Tensors& tangents) {
  const Tensors& in = call.inputs;
  const double alpha = call.attributes[0].toDouble();
  return {plus(times(tangents[0], in[1], in[2], alpha), times(in[0], tangents[1], in[2], alpha))};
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

}  // namespace
}  // namespace inverse_product

at::Tensor times(const at::Tensor& x, const at::Tensor& y) {
  return x.defined() ? times(x, y, x.new_zeros({}, at::kBool)) : x;
}

at::Tensor times(const at::Tensor& x, const at::Tensor& y, const at::Tensor& regular,
                 double alpha) {
  if (!x.defined() || !y.defined()) return {};
  return inverse_product::kInverseProduct(x, y, regular, alpha)[0];
}

}  // namespace paddle_ops::linalg
