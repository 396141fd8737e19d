#include "ops/linalg/spoil.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/where.h>

#include "math/map/elementwise.h"
#include "ops/map/run.h"
#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using namespace derivative;

Tensor spoil_meta(const Tensor& value, const Tensor& sign) {
  return new_result_symint(at::infer_size_symdimvector(value.sym_sizes(), sign.sym_sizes()),
                           value.scalar_type(), value);
}

Tensor spoil_kernel(const Tensor& value, const Tensor& sign) {
  const Operands operands{value, sign};
  const Alignment alignment("spoil", {"value", "sign"}, operands, -1);
  const c10::Device device = placed_operand(operands).device();
  if (!(kind_of(value.scalar_type()) & elementwise::kInexact) ||
      sign.scalar_type() != value.scalar_type() || !map_kernels(device, value.scalar_type()))
    return at::where(sign.logical_or(value.logical_not()), value, NAN).contiguous();
  const KernelScope scope(device);
  const BroadcastCall call("spoil", operands, alignment.shape(), value.scalar_type(), -1);
  const Tensor out = call.new_output(alignment.shape(), value.scalar_type());
  run_functor("spoil", elementwise::place_of<elementwise::Spoil>(), false, call, device, out);
  return out.contiguous();
}

const Rule kRule{[](Mask) { return Saved{0b10, {}}; },
                 [](const Call& call, const Tensors& grads, Mask) {
                   return Tensors{spoil(grads[0], call.inputs[1]), {}};
                 },
                 [](const Call& call, const Tensors& tangents) {
                   return Tensors{spoil(tangents[0], call.inputs[1])};
                 }};

}  // namespace

Tensor spoil(const Tensor& value, const Tensor& sign) {
  static const auto op = find_op<decltype(spoil_meta)>("paddle_ops::_spoil");
  if (!value.defined()) return value;
  return op.call(value, sign.requires_grad() ? sign.detach() : sign);
}

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "_spoil(Tensor value, Tensor sign) -> Tensor");
  register_primitive<spoil_kernel, spoil_meta>(library, "_spoil", kRule);
}

}  // namespace paddle_ops
