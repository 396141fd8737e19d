// qr, and its first-order gradient in one kernel.
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_qr.h>

#include "ops/linalg/factorizations.h"
#include "ops/linalg/solve.h"
#include "ops/linalg/spoil.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace qr {
namespace {

using at::Tensor;
using namespace derivative;

const Driven kGradientFinder = Driven::of<QrGradient>("qr_gradient");

// ---- Derivatives. A wide matrix's r is a square triangle and then further columns.

Tensor square_part(const Tensor& x, const Tensor& r) {
  return x.slice_symint(-1, 0, r.sym_size(-2));
}
Tensor further_part(const Tensor& x, const Tensor& r) { return x.slice_symint(-1, r.sym_size(-2)); }

// The Hermitian matrix that has x's upper triangle.
Tensor from_upper(const Tensor& x) { return plus_adjoint(lower_half(x.mH())); }

// math/linalg/qr.h has the formula.
Tensors backward_in_steps(const Tensor& q, const Tensor& r, Tensor gq, Tensor gr) {
  gr = gr.triu();
  if (is_wide(r)) gq = gq.add(times(q, times(further_part(r, r), further_part(gr, r).mH())));
  const Tensor s = times(square_part(gr, r), square_part(r, r).mH()).sub(times(q.mH(), gq));
  const Tensor sum = gq.add(times(q, from_upper(s)));
  const Tensor square = solve_keeping_zeros(square_part(r, r), sum.mH(), "upper").mH();
  if (is_wide(r)) return {at::cat({square, times(q, further_part(gr, r))}, -1).contiguous()};
  return {square.resolve_conj().contiguous()};
}

Tensors backward_kernel(const Problem& problem) {
  const Tensor &q = problem.inputs[0], &r = problem.inputs[1];
  const Form form{held_size(q.size(-2)), held_size(r.size(-1))};
  if (form.m == 0 || form.n == 0) return problem.new_results();
  return kGradientFinder.fill(problem, form, problem.inputs, {QrGradient::kGradient});
}

const Operator kBackward{{
    .schema = "_qr_backward(Tensor q, Tensor r, Tensor of_q, Tensor of_r) -> Tensor",
    .name = "qr",
    .signature = "(m,p),(p,n),(m,p),(p,n)->(m,n)",
    .dtypes = Dtypes::from_32_bits,
    .complete =
        [](Signature::Sizes& sizes, Attributes) {
          TORCH_CHECK_VALUE(agree(*sizes.find('p'), sizes.find('m')->min(*sizes.find('n'))),
                            "qr: q and r must be reduced factors");
        },
    .reference =
        [](const Problem& problem) {
          const Inputs& in = problem.inputs;
          return backward_in_steps(in[0], in[1], in[2], in[3]);
        },
    .kernel = backward_kernel,
    .reads_lazy_views = true,
    .detour = by_reference,
}};

void check_derivative_exists(const Tensor& r) {
  TORCH_CHECK_VALUE(r.sym_size(-2) <= r.sym_size(-1),
                    "qr: with mode 'complete', the last columns of a tall matrix's Q are not "
                    "unique, so it has no derivative; use mode 'reduced'");
}

Tensors vjp(const Call& call, const Tensors& grads, Mask) {
  const Tensor &q = call.outputs[0], &r = call.outputs[1];
  check_derivative_exists(r);
  return kBackward(q, r, or_zeros(grads[0], q), or_zeros(grads[1], r));
}

// With w = da inverse(r), the upper triangular t = dr inverse(r) differs from q^H w by a
// skew-Hermitian matrix.
Tensors jvp(const Call& call, const Tensors& tangents) {
  const Tensor &da = tangents[0], &q = call.outputs[0], &r = call.outputs[1];
  check_derivative_exists(r);
  const Tensor w =
      solve_keeping_zeros(square_part(r, r).mH(), square_part(da, r).mH(), "lower").mH();
  const Tensor t = lower_half(plus_adjoint(times(q.mH(), w))).mH();
  const Tensor dq = w.sub(times(q, t)), dr = times(t, square_part(r, r));
  if (!is_wide(r)) return {dq, dr};
  const Tensor further =
      times(q.mH(), further_part(da, r)).add(times(times(dq.mH(), q), further_part(r, r)));
  return {dq, at::cat({dr, further}, -1)};
}

// r's derivative needs q.
Tensors with_q_in_float32(const c10::OperatorHandle& op, Arguments arguments) {
  if (arguments[1].toStringView() != "r") return in_float32(op, arguments);
  const Tensors factors = find_operator("qr")(arguments[0], "reduced");
  return {factors[0].slice(-1, 0, 0).clone(), factors[1]};
}

// ---- qr

// Q has k columns, and R has p rows.
void add_sizes(Signature::Sizes& sizes, Attributes attributes) {
  const std::string_view mode = attributes[0].toStringView();
  TORCH_CHECK_VALUE(mode == "reduced" || mode == "complete" || mode == "r",
                    "qr: mode must be 'reduced', 'complete' or 'r', not '", mode, "'");
  const c10::SymInt m = *sizes.find('m'), p = mode == "complete" ? m : m.min(*sizes.find('n'));
  sizes.core.emplace_back('p', p), sizes.core.emplace_back('k', mode == "r" ? 0 : p);
}

Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const std::string_view mode = problem.attributes[0].toStringView();
  const auto [q, r] = at::linalg_qr(at_least_single(x), mode);
  const Tensor faults = r.mul(0).sum({-2, -1}, true);
  const auto finish = [&](const Tensor& factor) {
    return spoil_with(factor, faults).to(x.scalar_type());
  };
  if (mode != "r") return {finish(q), finish(r)};
  return {x.new_empty_symint(problem.sizes.shape_of(problem.signature.results()[0])), finish(r)};
}

Tensors by_kernel(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const Form form{held_size(x.size(-2)), held_size(x.size(-1)),
                  held_size(problem.sizes.find('k')->expect_int())};
  return kQrFinder.fill(problem, form, x, {Qr::kQ, Qr::kMatrix});
}

const Operator kQr{{
    .schema = "qr(Tensor x, str mode='reduced') -> (Tensor Q, Tensor R)",
    .name = "qr",
    .signature = "(m,n)->(m,k),(p,n)",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete = add_sizes,
    .reference = by_aten,
    .kernel = by_kernel,
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{{}, 0b11}; }, vjp, jvp},
    .detour = with_q_in_float32,
    .stands_in_for = {reroute::below_autograd<reroute::qr, at::_ops::linalg_qr>()},
}};

}  // namespace
}  // namespace qr
}  // namespace paddle_ops::linalg
