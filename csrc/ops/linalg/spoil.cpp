#include "ops/linalg/spoil.h"

#include "math/map/elementwise.h"
#include "ops/linalg/operator.h"
#include "ops/map/run.h"

namespace paddle_ops::linalg {
namespace spoiling {
namespace {

using at::Tensor;
using namespace derivative;

Tensors by_where(const Problem& problem) {
  const Tensor &value = problem.inputs[0], &sign = problem.inputs[1];
  return {at::where(sign.ne(0).bitwise_or(value.eq(0)), value, NAN).contiguous()};
}

Tensors by_map(const Problem& problem) {
  const Tensor &value = problem.inputs[0], &sign = problem.inputs[1];
  const at::ScalarType type = value.scalar_type();
  if (sign.scalar_type() != type || !map_kernels(value.device(), type)) return {};
  const BroadcastCall call(problem.op, {value, sign}, problem.sizes.batch, type, -1);
  const Tensor out = call.new_output(problem.sizes.batch, type);
  if (!run_functor(problem.op, elementwise::place_of<elementwise::Spoil>(), /*gradient=*/false,
                   call, value.device(), out))
    return {};
  return {out.contiguous()};
}

const Operator kSpoil{{
    .schema = "_spoil(Tensor value, Tensor sign) -> Tensor",
    .name = "spoil",
    .signature = "(),():any->()",
    .dtypes = Dtypes::with_16_bits,
    .reference = by_where,
    .kernel = by_map,
    .for_onnx = by_where,
    .rule = {[](Mask) { return Saved{0b10, {}}; },
             [](const Call& call, const Tensors& grads, Mask) {
               return Tensors{spoil(grads[0], call.inputs[1]), {}};
             },
             [](const Call& call, const Tensors& tangents) {
               return Tensors{spoil(tangents[0], call.inputs[1])};
             }},
}};

}  // namespace
}  // namespace spoiling

at::Tensor spoil(const at::Tensor& value, const at::Tensor& sign) {
  if (!value.defined()) return value;
  return spoiling::kSpoil(value, sign.requires_grad() ? sign.detach() : sign)[0];
}

}  // namespace paddle_ops::linalg
