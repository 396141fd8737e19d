// inv, and _invert behind it, which also says which matrices are regular: not singular.
#include <ATen/ops/linalg_inv_native.h>

#include "ops/linalg/lu.h"
#include "ops/linalg/product.h"
#include "ops/linalg/references.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace inv {
namespace {

using at::Tensor;
using namespace derivative;

// -b v b, where b is the inverse or its adjoint.
Tensors change(const Tensor& b, const Tensor& v, const Tensor& regular) {
  return {times(times(b, v, regular), b, regular, -1)};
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
