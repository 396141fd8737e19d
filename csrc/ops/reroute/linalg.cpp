// slogdet, det and inv, on our kernels. They pivot as torch's do, which depends on the layout.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/_efficientzerotensor.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/real.h>
#include <ATen/record_function.h>
#include <torch/version.h>

#include "ops/contraction/contraction.h"
#include "ops/kernels.h"
#include "ops/linalg/lu.h"
#include "ops/reroute/reroute.h"
#include "ops/thresholds.h"

namespace paddle_ops::reroute {
namespace {

using at::Tensor;
using namespace derivative;
using linalg::Gradient;
using linalg::Value;

// To save a copy, torch factorises the transpose of such a matrix: for a determinant, and up to
// version 2.10 for an inverse or a linear system too.
bool is_factorized_transposed(const Tensor& x) { return x.is_contiguous() && !x.is_complex(); }
bool is_solved_transposed(const Tensor& x) {
  return TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR <= 10 && is_factorized_transposed(x);
}

Reason decline_factorization(const Tensor& x) {
  const auto dtype = kernel_dtype(x.scalar_type());
  if (!dtype || *dtype < DType::float32 || x.dim() < 2 || x.size(-1) != x.size(-2))
    return kArguments;
  if (saving_is_hooked()) return kSaving;
  if (is_counting_flops()) return kFlops;
  return x.numel() && kernel_for(x) != linalg::Kernel::vendor ? nullptr : kNoGain;
}

c10::OperatorHandle find(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
}

// ---- Determinants. Torch's gradients lie by columns, so ours are taken at the transpose.

// For a backward pass that records a graph, the results get a node of their own, so that hooks on
// those that the user holds are not called again. Torch then factorises anew; we do only if the one
// attribute says that it would pivot the other way.
Call for_higher_orders(const c10::OperatorHandle& op, const Rule& rule, Call call) {
  if (!at::GradMode::is_enabled()) return call;
  call.outputs = differentiate(op, rule, {call.inputs, {}, {}, {}}, [&] {
    c10::Stack stack{call.inputs[0]};
    Tensors results;
    if (call.attributes[0].toBool()) {
      op.callBoxed(stack);
      for (const c10::IValue& result : stack) results.push_back(result.toTensor());
    } else {
      // The logarithm was not saved, and is not read.
      for (const Tensor& saved : call.outputs)
        results.push_back(saved.defined() ? saved.tensor_data() : at::real(results[0]).clone());
    }
    return results;
  });
  return call;
}

const c10::OperatorHandle& factorize_op() {
  static const auto op = find("paddle_ops::_factorize");
  return op;
}

const c10::OperatorHandle& cofactors_op() {
  static const auto op = find("paddle_ops::_cofactors");
  return op;
}

// As torch's, it refuses an input that was changed in place, and a real sign has no gradient but a
// tangent of zero.
const Rule kSlogdetRule{
    [](Mask wanted) { return Saved{0b1, kFactorizeRule.save(wanted).outputs}; },
    [](const Call& call, const Tensors& grads, Mask wanted) {
      if (!call.inputs[0].is_complex() && !grads[1].defined() && !grads[2].defined())
        return Tensors(1);
      return kFactorizeRule.vjp(for_higher_orders(factorize_op(), kFactorizeRule, call), grads,
                                wanted);
    },
    [](const Call& call, const Tensors& tangents) {
      const Tensor& sign = call.outputs[0];
      Tensors results = sign.requires_grad() ? kFactorizeRule.jvp(call, tangents)
                                             : slogdet_tangents(call.outputs, tangents[0]);
      if (!sign.is_complex()) results[0] = at::_efficientzerotensor(sign.sizes(), sign.options());
      return results;
    }};

const Rule kDetRule{[](Mask wanted) { return kCofactorsRule.save(wanted); },
                    [](const Call& call, const Tensors& grads, Mask wanted) {
                      return kCofactorsRule.vjp(
                          for_higher_orders(cofactors_op(), kCofactorsRule, call), grads, wanted);
                    },
                    [](const Call& call, const Tensors& tangents) {
                      return call.outputs[0].requires_grad()
                                 ? kCofactorsRule.jvp(call, tangents)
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
    const Factors found = run_factorization<false>(name, transpose, value, gradient,
                                                   {pivoting, /*takes_infinities=*/true});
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
  if (!inverse.index({suspects}).isfinite().all().item<bool>()) return true;
  // In a layout that torch treats as it does that of x.
  const Tensor picked = x.is_contiguous() ? x.index({suspects}).contiguous()
                                          : x.mT().index({suspects}).contiguous().mT();
  return std::get<1>(at::linalg_inv_ex(picked)).any().item<bool>();
}

}  // namespace

std::optional<std::tuple<Tensor, Tensor>> slogdet(const Tensor& x) {
  if (!takes("slogdet", x, [&] { return decline_factorization(x); })) return std::nullopt;
  const Tensors results = determinants("slogdet", factorize_op(), kSlogdetRule, x,
                                       Value::sign_and_logarithm, Gradient::inverse_or_zero);
  return std::tuple(results[0], results[1]);
}

std::optional<Tensor> det(const Tensor& x) {
  if (!takes("det", x, [&] { return decline_factorization(x); })) return std::nullopt;
  return determinants("det", cofactors_op(), kDetRule, x, Value::determinant,
                      Gradient::cofactors)[0];
}

std::optional<Tensor> inv(const Tensor& x) {
  static const auto op = find("paddle_ops::_invert");
  Tensor inverse, regular;
  const auto decline = [&] {
    if (const Reason reason = decline_factorization(x)) return reason;
    if (x.numel() * x.size(-1) < thresholds_for(c10::kCPU).linalg.rerouted_inverse) return kNoGain;
    RECORD_FUNCTION(op.operator_name().name, std::vector<c10::IValue>{x});
    const at::AutoDispatchBelowADInplaceOrView below;
    // Torch's inverse lies by columns, and is no view.
    std::tie(inverse, regular) =
        compute_inverse(x.mT(), is_solved_transposed(x) ? Pivoting::rows : Pivoting::columns);
    inverse = inverse.mT();
    return may_be_singular(x, inverse) ? kSingular : nullptr;
  };
  if (!takes("inv", x, decline)) return std::nullopt;
  return differentiate(op, kInvertRule, {{x}, {}, {}, {}},
                       [&] { return Tensors{inverse, regular}; })[0];
}

}  // namespace paddle_ops::reroute
