// Torch's matrix products, on our kernels.
#include <ATen/ExpandUtils.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/record_function.h>

#include "ops/contraction/matmul.h"
#include "ops/contraction/operator.h"
#include "ops/reroute/outlook.h"
#include "ops/reroute/stand_ins.h"
#include "ops/reroute/torchs_matmul.h"

namespace paddle_ops::reroute {
namespace products {
namespace {

using at::Tensor;
using namespace derivative;

// Operand i as torch would save it.
Tensor as_saved(const TorchsMatmul& way, int i, const Tensor& operand, const Tensor& other) {
  if (way.copied[i]) return copy_if_saved(operand, other);
  return way.viewed[i] && is_recorded(other) ? operand.alias() : operand;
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

// ---- Below autograd

bool are_batches(const Tensor& x, const Tensor& y) {
  return x.dim() == 3 && y.dim() == 3 && x.size(0) == y.size(0);
}

// Every dense layer calls these, so the report leaves out the products that are not thin.
Reason decline_unless_thin(const Tensor& x, const Tensor& y, int64_t y_rank) {
  if (x.dim() != 2 || y.dim() != y_rank) return kArguments;
  return is_thin(x, y, x.device()) ? nullptr : kUnlisted;
}

std::optional<Tensor> product(const char* op, const Tensor& x, const Tensor& y,
                              Decline decline_ranks) {
  Shape<int64_t> shape;
  const auto decline = [&] {
    const Reason reason = decline_ranks();
    return reason ? reason : decline_matmul(x, y, {x.device()}, shape);
  };
  if (!takes(op, {x, y}, decline)) return std::nullopt;
  const auto event = in_profiler(op, {x, y});
  const at::AutoDispatchBelowADInplaceOrView below;
  return compute_contraction(op, x, y, matmul_equation(x.dim(), y.dim(), false, false), shape,
                             x.scalar_type());
}

}  // namespace
}  // namespace products

using at::Tensor;

std::optional<Tensor> matmul(const Tensor& x, const Tensor& y) {
  using namespace products;
  using contraction::kMatmulV2;
  Shape<int64_t> shape;
  std::optional<TorchsMatmul> way;
  const bool is_wrapped = are_transformed({x, y});
  const bool is_taken = takes_with_derivatives("matmul", {x, y}, [&]() -> Reason {
    // Under torch.func, the product that torch calls is rerouted in turn, and more cheaply.
    if (is_wrapped && (!expands(x, y) || is_autocast_pending(x))) return kUnlisted;
    const Reason reason = decline_matmul(x, y, Setting::of({x, y}), shape);
    if (reason || is_wrapped) return reason && is_wrapped ? kUnlisted : reason;
    if (way.emplace(x, y, shape).permutes_gradient && at::GradMode::is_enabled())
      return "torch would permute a gradient";
    return std::min(x.dim(), y.dim()) < 2 && is_counting_flops() ? kFlops : nullptr;
  });
  if (!is_taken) return std::nullopt;
  if (!way) way.emplace(x, y, shape);

  const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
  const Tensors operands{as_saved(*way, 0, x, y), as_saved(*way, 1, y, x)};
  if (is_wrapped) return kMatmulV2(operands[0], operands[1], false, false)[0];
  const auto event = is_counting_flops() ? count_flops(x, y, shape, way->is_batched) : nullptr;
  const auto compute = [&] { return kMatmulV2(x, y, false, false); };
  const Tensor out = differentiate(kMatmulV2.handle(), kProductRule, {operands, {}, {}, {}},
                                   compute, way->transposed)[0];
  if (!way->transposes_result || std::min(out.size(-1), out.size(-2)) > 1) return out;
  std::swap(shape.end()[-2], shape.end()[-1]);
  return out.view(shape).mT();  // torch's is then a view, with another stride along an axis of 1
}

std::optional<Tensor> bmm(const Tensor& x, const Tensor& y) {
  using namespace products;
  return product("bmm", x, y, [&] { return are_batches(x, y) ? nullptr : kArguments; });
}

std::optional<Tensor> mm(const Tensor& x, const Tensor& y) {
  using namespace products;
  return product("mm", x, y, [&] { return decline_unless_thin(x, y, 2); });
}

std::optional<Tensor> mv(const Tensor& x, const Tensor& y) {
  using namespace products;
  return product("mv", x, y, [&] { return decline_unless_thin(x, y, 1); });
}

std::optional<Tensor> baddbmm(const Tensor& start, const Tensor& x, const Tensor& y,
                              const at::Scalar& beta, const at::Scalar& alpha) {
  using namespace products;
  Shape<int64_t> shape;
  const auto decline = [&]() -> Reason {
    // Torch converts both numbers to the operands' dtype, and may raise.
    const auto is_ordinary = [&](const at::Scalar& number) {
      if (at::isIntegralType(x.scalar_type(), false) && !number.isIntegral(false)) return false;
      return !number.isComplex() && !number.isBoolean() && std::fabs(number.toDouble()) < 0x1p15;
    };
    if (!are_batches(x, y) || !are_factors({start, x}, x.device()) || !is_ordinary(beta) ||
        !is_ordinary(alpha) || alpha.toFloat() == 0 ||
        !at::is_expandable_to(start.sizes(), {x.size(0), x.size(1), y.size(2)}))
      return kArguments;
    // Adding `start` takes a second pass, which only our lead on small matrices pays for.
    if (!beta.equal(0) && !is_thin(x, y, x.device())) return kTooLarge;
    return decline_matmul(x, y, {x.device()}, shape);
  };
  if (!takes("baddbmm", {start, x, y}, decline)) return std::nullopt;
  const at::AutoDispatchBelowADInplaceOrView below;
  const auto event = in_profiler("baddbmm", {start, x, y});
  const KernelScope scope(x.device());
  check_storage("baddbmm", start);
  // A sum with a 16-bit result is rounded once.
  const bool is_widened = at::isReducedFloatingType(x.scalar_type()) && !beta.equal(0);
  const Tensor out =
      compute_contraction("baddbmm", x, y, {"mk", "kn", "mn"}, shape,
                          is_widened ? at::kFloat : x.scalar_type(), alpha.toDouble());
  return beta.equal(0) ? out : out.add_(start, beta).to(x.scalar_type());
}

}  // namespace paddle_ops::reroute
