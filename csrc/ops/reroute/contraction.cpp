// matmul and bmm, on our kernels.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/record_function.h>

#include "ops/contraction/matmul.h"
#include "ops/contraction/operator.h"
#include "ops/kernels.h"
#include "ops/reroute/reroute.h"
#include "ops/reroute/stand_ins.h"
#include "ops/reroute/torchs_matmul.h"

namespace paddle_ops::reroute {
namespace {

using at::Tensor;
using namespace derivative;

Reason decline_product(const Tensor& x, const Tensor& y, Shape<int64_t>& shape) {
  const auto dtype = kernel_dtype(x.scalar_type());
  if (!dtype || x.scalar_type() != y.scalar_type() || x.device() != y.device() ||
      (x.is_cuda() && is_integer(*dtype)))
    return kArguments;
  try {
    shape = matmul_shape("matmul", x.sizes(), y.sizes(), false, false);
  } catch (const c10::ValueError&) {
    return kArguments;
  }
  if (x.numel() == 0 || y.numel() == 0) return kNoGain;
  const auto batch = [](const Tensor& t) { return t.numel() / (t.size(-1) * t.size(-2)); };
  const bool expands = x.dim() > 2 && y.dim() > 2 && batch(x) != batch(y);
  return contraction_beats_aten(x, y, matmul_equation(x.dim(), y.dim(), false, false), shape,
                                expands)
             ? nullptr
             : kNoGain;
}

// Operand i as torch would save it, but never expanded. Later changes to it do not reach a copy.
Tensor as_saved(const TorchsMatmul& way, int i, const Tensor& operand, const Tensor& other) {
  if (!is_recorded(other)) return operand;
  if (!way.copied[i]) return way.viewed[i] ? operand.alias() : operand;
  if (operand.requires_grad() || has_tangent(operand)) return operand.clone();
  return distinct_part(operand).clone().expand(operand.sizes());
}

// Shows the profiler the call that torch would have made, for as long as the result lives.
std::unique_ptr<at::RecordFunction> count_flops(const Tensor& x, const Tensor& y,
                                                at::IntArrayRef shape, bool is_batched) {
  auto event = std::make_unique<at::RecordFunction>(at::RecordScope::FUNCTION);
  if (!event->isActive()) return nullptr;
  const int64_t k = x.size(-1), n = y.size(-1), rows = c10::multiply_integers(shape) / n;
  const auto like = [&](at::IntArrayRef sizes) {
    return c10::IValue(Tensor(at::detail::empty_meta(sizes, x.scalar_type())));
  };
  const int64_t m = x.size(-2), batch = rows / m;
  const std::vector<c10::IValue> operands =
      is_batched ? std::vector{like({batch, m, k}), like({batch, k, n})}
                 : std::vector{like({rows, k}), like({k, n})};
  event->before(is_batched ? "aten::bmm" : "aten::mm", &operands);
  return event;
}

Bilinear bilinear_of(const Call& call) {
  return {matmul_equation(call.rank(0), call.rank(1), false, false)};
}

// While flops are counted, the gradients are matmuls in their turn, and so are counted too.
Tensors product_vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Tensor &x = call.inputs[0], &y = call.inputs[1], &g = grads[0];
  if (!is_counting_flops() || std::min(call.rank(0), call.rank(1)) < 2)
    return bilinear_of(call).vjp(x, y, g, call.specs, wanted);
  return {wanted[0] ? g.matmul(y.mH()).sum_to_size_symint(call.specs[0].shape) : Tensor(),
          wanted[1] ? x.mH().matmul(g).sum_to_size_symint(call.specs[1].shape) : Tensor()};
}

// Torch multiplies by a missing tangent's zeros, so its result has a graph if either operand has.
Tensors product_jvp(const Call& call, Tensors tangents) {
  const auto change = [&] {
    return bilinear_of(call).jvp(call.inputs[0], call.inputs[1], tangents[0], tangents[1],
                                 call.outputs[0].sym_sizes());
  };
  const Tensor result = change();
  if (result.requires_grad() || !call.outputs[0].requires_grad()) return {result};
  for (const int i : {0, 1})
    if (!tangents[i].defined()) tangents[i] = call.inputs[i].new_zeros(call.inputs[i].sizes());
  return {change()};
}

const Rule kProductRule{Bilinear::save, product_vjp, product_jvp};

}  // namespace

std::optional<Tensor> matmul(const Tensor& x, const Tensor& y) {
  using contraction::kMatmulV2;
  Shape<int64_t> shape;
  std::optional<TorchsMatmul> way;
  const bool is_taken = takes("matmul", {x, y}, [&]() -> Reason {
    if (saving_is_hooked()) return kSaving;
    if (const Reason reason = decline_product(x, y, shape)) return reason;
    if (std::min(x.dim(), y.dim()) < 2 && is_counting_flops()) return kFlops;
    const bool is_permuted =
        way.emplace(x, y, shape).permutes_gradient && at::GradMode::is_enabled();
    return is_permuted ? "torch would permute a gradient" : nullptr;
  });
  if (!is_taken) return std::nullopt;

  const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
  const auto event = is_counting_flops() ? count_flops(x, y, shape, way->is_batched) : nullptr;
  const Tensors operands{as_saved(*way, 0, x, y), as_saved(*way, 1, y, x)};
  const auto compute = [&] { return kMatmulV2(x, y, false, false); };
  const Tensor out = differentiate(kMatmulV2.handle(), kProductRule, {operands, {}, {}, {}},
                                   compute, way->transposed)[0];
  if (!way->transposes_result || std::min(out.size(-1), out.size(-2)) > 1) return out;
  std::swap(shape.end()[-2], shape.end()[-1]);
  return out.view(shape).mT();  // torch's is then a view, with another stride along an axis of 1
}

std::optional<Tensor> bmm(const Tensor& x, const Tensor& y) {
  Shape<int64_t> shape;
  const auto decline = [&] {
    const bool batches = x.dim() == 3 && y.dim() == 3 && x.size(0) == y.size(0);
    return batches ? decline_product(x, y, shape) : kArguments;
  };
  if (!takes("bmm", {x, y}, decline)) return std::nullopt;
  const at::AutoDispatchBelowADInplaceOrView below;
  return compute_contraction("bmm", x, y, {"mk", "kn", "mn"}, shape, x.scalar_type());
}

}  // namespace paddle_ops::reroute
