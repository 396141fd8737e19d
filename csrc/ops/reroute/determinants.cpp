// slogdet, det and inv, on our kernels. They pivot as torch's do, which depends on the layout.
#include "ops/reroute/determinants.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/_efficientzerotensor.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/real.h>
#include <ATen/record_function.h>

#include "ops/contraction/contraction.h"
#include "ops/linalg/lu.h"
#include "ops/reroute/levels.h"
#include "ops/reroute/matrices.h"
#include "ops/reroute/stand_ins.h"
#include "ops/reroute/torchs_lu.h"
#include "ops/thresholds.h"

namespace paddle_ops::reroute {
namespace lu {
namespace {

using at::Tensor;
using namespace derivative;
using namespace linalg;

bool is_factorizable(const Tensor& x) {
  const auto dtype = kernel_dtype(x.scalar_type());
  return dtype && *dtype >= DType::float32 && x.dim() >= 2 && x.size(-1) == x.size(-2);
}

Reason decline_call(const Tensor& x) {
  const Reason reason = decline_determinant(x, Setting::of(x));
  return !reason && is_counting_flops() ? kFlops : reason;
}

// ---- Determinants. Torch's gradients are column-major, so ours are taken at the transpose.

// In a backward pass that records a graph, the saved results get a new node, so that hooks on the
// results that the user holds are not called a second time. Torch factorises again here. We do so
// only if the call's attribute says that torch would now pivot the other way.
Call for_higher_orders(const linalg::Operator& op, Call call) {
  if (!at::GradMode::is_enabled()) return call;
  call.outputs = differentiate(op.handle(), op.traits().rule, {call.inputs, {}, {}, {}}, [&] {
    if (call.attributes[0].toBool()) return op(call.inputs[0]);
    Tensors results;
    // The logarithm was not saved, and is not read.
    for (const Tensor& saved : call.outputs)
      results.push_back(saved.defined() ? saved.tensor_data() : at::real(results[0]).clone());
    return results;
  });
  return call;
}

// As torch does, this saves the input, so that a change in place is an error, and gives a real sign
// no gradient but a tangent of zero.
const Rule kSlogdetRule{
    [](Mask wanted) { return Saved{0b1, kFactorize.traits().rule.save(wanted).outputs}; },
    [](const Call& call, const Tensors& grads, Mask wanted) {
      if (!call.inputs[0].is_complex() && !grads[1].defined() && !grads[2].defined())
        return Tensors(1);
      return kFactorize.traits().rule.vjp(for_higher_orders(kFactorize, call), grads, wanted);
    },
    [](const Call& call, const Tensors& tangents) {
      const Tensor& sign = call.outputs[0];
      Tensors results = sign.requires_grad() ? kFactorize.traits().rule.jvp(call, tangents)
                                             : slogdet_tangents(call.outputs, tangents[0]);
      if (!sign.is_complex()) results[0] = at::_efficientzerotensor(sign.sizes(), sign.options());
      return results;
    }};

const Rule kDetRule{
    [](Mask wanted) { return kCofactors.traits().rule.save(wanted); },
    [](const Call& call, const Tensors& grads, Mask wanted) {
      return kCofactors.traits().rule.vjp(for_higher_orders(kCofactors, call), grads, wanted);
    },
    [](const Call& call, const Tensors& tangents) {
      return call.outputs[0].requires_grad() ? kCofactors.traits().rule.jvp(call, tangents)
                                             : determinant_tangent(call.outputs, tangents[0]);
    }};

Tensors determinants(const char* name, const c10::OperatorHandle& op, const Rule& rule,
                     const Tensor& x, Value value, Gradient gradient) {
  RECORD_FUNCTION(op.operator_name().name, std::vector<c10::IValue>{x});
  const Tensor transpose = x.mT();
  const Pivoting pivoting = is_factorized_transposed(x) ? Pivoting::rows : Pivoting::columns;
  const c10::IValue pivots_anew = pivoting == Pivoting::columns && !is_solved_transposed(transpose);
  if (!is_recorded(x) && !has_tangent(x)) gradient = Gradient::none;
  return differentiate(op, rule, {{transpose}, {}, pivots_anew, {}}, [&] {
    const KernelScope scope(x.device());
    check_storage(name, x);
    const Factors found =
        factorize(name, transpose, value, gradient, {pivoting, /*takes_infinities=*/true});
    return value == Value::determinant ? Tensors{found.value, found.gradient}
                                       : Tensors{found.value, found.logarithm, found.gradient};
  });
}

// ---- Inverses

// A bound on a condition number that ignores the scale of each column, as row pivoting does. For a
// pose it grows with the translation, and not with its square.
Tensor scaled_condition(const Tensor& x, const Tensor& inverse) {
  const auto shape = x.sym_sizes().slice(0, x.dim() - 1);
  const Tensor columns = at::real(contract(x, x, {"ij", "ij", "j", true, false}, shape));
  const Tensor rows = at::real(contract(inverse, inverse, {"ij", "ij", "i", true, false}, shape));
  return contract(columns.sqrt_(), rows.sqrt_(), {"i", "i", ""}, shape.slice(0, x.dim() - 2));
}

// Our pivots round differently from LAPACK's, so torch itself is asked about each matrix that is
// close to singular.
bool may_be_singular(const Tensor& x, const Tensor& inverse) {
  const double most = c10::toRealValueType(x.scalar_type()) == at::kFloat ? 0x1p17 : 0x1p46;
  const auto squares = [](const Tensor& t) { return at::real(inner_products(t, t)); };
  // A looser bound, which is quicker.
  if (squares(x).mul_(squares(inverse)).max().item<double>() < most * most) return false;
  const Tensor condition = is_solved_transposed(x) ? scaled_condition(x.mT(), inverse.mT())
                                                   : scaled_condition(x, inverse);
  const Tensor suspects = condition.lt(most).logical_not_();
  if (!suspects.any().item<bool>()) return false;
  if (!picked(inverse, suspects).isfinite().all().item<bool>()) return true;
  // In a layout that torch treats as it does that of x.
  const Tensor asked = x.is_contiguous() ? picked(x, suspects).contiguous()
                                         : picked(x.mT(), suspects).contiguous().mT();
  // The form with out= has no hook.
  Tensor theirs = x.new_empty(0), info = x.new_empty(0, at::kInt);
  at::linalg_inv_ex_out(theirs, info, asked);
  return info.any().item<bool>();
}

}  // namespace
}  // namespace lu

using at::Tensor;

// Under torch.func any size is taken, since some of torch's own derivatives are wrong there.
Reason decline_determinant(const Tensor& x, Setting setting) {
  if (!lu::is_factorizable(x)) return kArguments;
  if (setting.is_transformed) return nullptr;
  if (x.numel() == 0) return kTooLittle;
  return linalg::kernel_for(x, setting.device) == linalg::Kernel::aten ? kTooLarge : nullptr;
}

Tensor traceable_det(const Tensor& x) {
  return linalg::kTorchsDet(is_factorized_transposed(x) ? x.mT() : x, false)[0];
}

std::tuple<Tensor, Tensor> traceable_slogdet(const Tensor& x) {
  const Tensors results = linalg::kTorchsSlogdet(is_factorized_transposed(x) ? x.mT() : x, false);
  return {results[0], results[1]};
}

std::optional<std::tuple<Tensor, Tensor>> slogdet(const Tensor& x) {
  using namespace lu;
  if (!takes_with_derivatives("slogdet", x, [&] { return decline_call(x); })) return std::nullopt;
  if (are_transformed(x)) return traceable_slogdet(x);
  const Tensors results = determinants("slogdet", kFactorize.handle(), kSlogdetRule, x,
                                       Value::sign_and_logarithm, Gradient::inverse_or_zero);
  return std::tuple(results[0], results[1]);
}

std::optional<Tensor> det(const Tensor& x) {
  using namespace lu;
  if (!takes_with_derivatives("det", x, [&] { return decline_call(x); })) return std::nullopt;
  if (are_transformed(x)) return traceable_det(x);
  return determinants("det", kCofactors.handle(), kDetRule, x, Value::determinant,
                      Gradient::cofactors)[0];
}

std::optional<Tensor> inv(const Tensor& x) {
  using namespace lu;
  const c10::OperatorHandle& op = kInvert.handle();
  Tensors results;
  const auto invert = [&] {
    RECORD_FUNCTION(op.operator_name().name, std::vector<c10::IValue>{x});
    const at::AutoDispatchBelowADInplaceOrView below;
    const KernelScope scope(x.device());
    check_storage("inv", x);
    // Torch's inverse is column-major, and is not a view.
    results = compute_inverse(x.mT(), is_solved_transposed(x) ? Pivoting::rows : Pivoting::columns);
    results[0] = results[0].mT();
  };
  const auto decline = [&]() -> Reason {
    if (are_transformed(x)) return kUnlisted;  // its values cannot be looked at
    if (const Reason reason = decline_call(x)) return reason;
    if (x.numel() * x.size(-1) < thresholds_for(x.device()).linalg.rerouted_inverse)
      return kTooLittle;
    invert();
    const at::AutoDispatchBelowADInplaceOrView below;
    const KernelScope scope(x.device());
    return may_be_singular(x, results[0]) ? kSingular : nullptr;
  };
  if (!takes_with_derivatives("inv", x, decline)) return std::nullopt;
  if (results.empty()) invert();
  return differentiate(op, kInvert.traits().rule, {{x}, {}, {}, {}}, [&] { return results; })[0];
}

}  // namespace paddle_ops::reroute
