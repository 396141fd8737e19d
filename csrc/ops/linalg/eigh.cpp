// eigh and eigvalsh, and their first-order gradient in one kernel.
#include <ATen/ops/_linalg_eigh.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_eigvalsh.h>

#include "ops/linalg/decompositions.h"
#include "ops/linalg/function_change.h"
#include "ops/linalg/vector_derivatives.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace eigh {
namespace {

using at::Tensor;
using namespace derivative;

// ---- Derivatives

// math/linalg/eigenbasis.h has the formula.
Tensors backward_in_steps(const Tensor& q, const Tensor& w, Tensor gq, const Tensor& gw) {
  Tensor middle = gw.diag_embed().to(q.scalar_type()), is_used;
  if (has_columns(gq)) {
    is_used = gq.ne(0).any(-2);
    if (q.is_complex()) gq = untwisted(gq, q, times(q.mH(), gq));
    const Tensor inner = times(q.mH(), gq);
    middle = middle.add(over_gaps(inner.sub(inner.mH()).mul(0.5), w));
  }
  const Tensor result = times(times(q, middle), q.mH());
  return {result.add(kink_of_gradient(w, is_tied(w), is_used)).contiguous()};
}

Tensors backward_kernel(const Problem& problem) {
  const Tensor& q = problem.inputs[0];
  const Form form =
      eigh_form(q, has_columns(problem.inputs[2]) ? Eigh::kVectors : Eigh::kOnlyValues);
  return kEigenbasis.fill(problem, form, problem.inputs, {InEigenbasis::kInput});
}

const Operator kBackward{{
    .schema = "_eigh_backward(Tensor q, Tensor w, Tensor of_q, Tensor of_w) -> Tensor",
    .name = "eigh",
    .signature = "(n,n),(n):real,(n,k),(n):real->(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .complete = [](Signature::Sizes& sizes,
                   Attributes) { check_all_columns_or_none("eigh", sizes); },
    .reference =
        [](const Problem& problem) {
          const Inputs& in = problem.inputs;
          return backward_in_steps(in[0], in[1], in[2], in[3]);
        },
    .kernel = backward_kernel,
    .reads_lazy_views = true,
    .detour = by_reference,
}};

Tensors vjp(const Call& call, const Tensors& grads, Mask) {
  const Tensor &w = call.outputs[0], &q = call.outputs[1];
  return kBackward(q, w, grads[1].defined() ? grads[1] : without_columns(q), or_zeros(grads[0], w));
}

Tensors jvp(const Call& call, const Tensors& tangents) {
  const Tensor &w = call.outputs[0], &q = call.outputs[1];
  const Tensor inner = hermitian_part(times(q.mH(), times(tangents[0], q)));
  Tensor dq = times(q, over_gaps(inner, w));
  if (q.is_complex() && has_columns(q)) dq = dq.add(times(q, turn_to_keep_phases(q, dq)));
  return {at::real(diagonal_of(inner)).add(kink(w, is_tied(w))), dq};
}

// ---- eigh and eigvalsh

template <const char* op>
void check_triangle(Signature::Sizes&, Attributes attributes) {
  const std::string_view name = attributes[0].toStringView();
  TORCH_CHECK_VALUE(name == "L" || name == "U", op, ": UPLO must be 'L' or 'U', not '", name, "'");
}
constexpr char kEighName[] = "eigh", kValuesName[] = "eigvalsh";

Tensor as_lower(const Problem& problem) {
  return problem.attributes[0].toStringView() == "U" ? problem.inputs[0].mH() : problem.inputs[0];
}

Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  if (has_empty_matrices(x)) return zero_results(problem);
  const Tamed tamed(lower_triangle(as_lower(problem)));
  if (problem.signature.results().size() == 1)
    return {tamed.as_values(tamed.restored(at::linalg_eigvalsh(tamed.matrices)), x)};
  const auto [w, q] = at::linalg_eigh(tamed.matrices);
  return {tamed.as_values(tamed.restored(w), x), tamed.as_matrices(q.mul(phases_for(q)), x)};
}

const Operator kEigh{{
    .schema = "eigh(Tensor x, str UPLO='L') -> (Tensor eigenvalues, Tensor eigenvectors)",
    .name = kEighName,
    .signature = "(n,n)->(n):real,(n,n)",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete = check_triangle<kEighName>,
    .reference = by_aten,
    .kernel =
        [](const Problem& problem) {
          return kEighFinder.fill(problem, eigh_form(problem.inputs[0], Eigh::kVectors),
                                  as_lower(problem), {Eigh::kValues, Eigh::kMatrix});
        },
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{{}, 0b11}; }, vjp, jvp},
    .detour = in_float32,
    .stands_in_for = {reroute::below_autograd<reroute::eigh, at::_ops::_linalg_eigh>(
        StandIn::Twin::waiting)},
}};

const Operator kEigvalsh{{
    .schema = "eigvalsh(Tensor x, str UPLO='L') -> Tensor",
    .name = kValuesName,
    .signature = "(n,n)->(n):real",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete = check_triangle<kValuesName>,
    .reference = by_aten,
    .kernel =
        [](const Problem& problem) {
          return kEighFinder.fill(problem, eigh_form(problem.inputs[0], Eigh::kOnlyValues),
                                  as_lower(problem), {Eigh::kValues});
        },
    .reads_lazy_views = true,
    .detour =
        [](const c10::OperatorHandle& op, Arguments given) {
          check_as(op, given);
          return Tensors{kEigh(given[0], given[1])[0]};
        },
}};

}  // namespace
}  // namespace eigh
}  // namespace paddle_ops::linalg
