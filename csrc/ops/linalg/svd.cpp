// svd and svdvals, and their first-order gradient in one kernel.
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/_linalg_svd.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/linalg_svdvals.h>

#include "math/linalg/svd_gradient.h"
#include "ops/linalg/aten_lu.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/vector_derivatives.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace svd {
namespace {

using at::Tensor;
using namespace derivative;

const Driven kGradientFinder = Driven::of<SvdGradient>("svd_gradient");

// ---- Derivatives, for square and tall matrices

Tensor over_sums(const Tensor& x, const Tensor& s) {
  return quotient(x, s.unsqueeze(-2).add(s.unsqueeze(-1)));
}

// A value of zero has a kink too, unless it can only pass through zero along a line.
Tensor is_rough(const Tensor& s, const Tensor& u) {
  return u.is_complex() || is_tall(u) ? is_tied(s).logical_or(s.eq(0)) : is_tied(s);
}

// math/linalg/svd_gradient.h has the formula.
Tensors backward_in_steps(const Tensor& u, const Tensor& s, const Tensor& vh, const Tensor& gu,
                          const Tensor& gs, const Tensor& gvh) {
  Tensor core = gs.diag_embed().to(u.scalar_type()), outside, is_used;
  if (has_columns(gu)) {
    const Tensor a = times(u.mH(), gu);
    Tensor gv = gvh.mH();
    is_used = gu.ne(0).any(-2).logical_or(gv.ne(0).any(-2));
    if (u.is_complex()) gv = untwisted(gv, vh.mH(), a.add(times(vh, gv)));
    const Tensor b = off_diagonal(times(vh, gv));
    const auto skew = [](const Tensor& x) { return x.sub(x.mH()).mul(0.5); };
    core = core.add(over_gaps(skew(a.add(b)), s));
    core = core.add(over_sums(skew(a.add(diagonal_of(a).diag_embed()).sub(b)), s));
    if (is_tall(u)) outside = quotient(gu.sub(times(u, a)), s.unsqueeze(-2));
  }
  const Tensor result = times(plus(times(u, core), outside), vh);
  return {result.add(kink_of_gradient(s, is_rough(s, u), is_used)).contiguous()};
}

Tensors backward_kernel(const Problem& problem) {
  const Inputs& in = problem.inputs;
  const Form form{held_size(in[0].size(-2)), held_size(in[0].size(-1)), has_columns(in[3])};
  if (form.m < form.n) return {};
  return kGradientFinder.fill(
      problem, form, {in[0], in[1], in[2].conj(), in[3], in[4], in[5].conj()}, {SvdGradient::kOfU});
}

const Operator kBackward{{
    .schema = "_svd_backward(Tensor u, Tensor s, Tensor vh, Tensor of_u, Tensor of_s, "
              "Tensor of_vh) -> Tensor",
    .name = "svd",
    .signature = "(m,n),(n):real,(n,n),(m,k),(n):real,(n,k)->(m,n)",
    .dtypes = Dtypes::from_32_bits,
    .complete = [](Signature::Sizes& sizes,
                   Attributes) { check_all_columns_or_none("svd", sizes); },
    .reference =
        [](const Problem& problem) {
          const Inputs& in = problem.inputs;
          return backward_in_steps(in[0], in[1], in[2], in[3], in[4], in[5]);
        },
    .kernel = backward_kernel,
    .reads_lazy_views = true,
    .detour = by_reference,
}};

// The factors of the adjoint, or their derivatives.
Tensors adjoints(const Tensors& factors) {
  const auto adjoint = [](const Tensor& x) { return x.defined() ? x.mH() : x; };
  return {adjoint(factors[2]), factors[1], adjoint(factors[0])};
}

// The further columns of a full u may be any basis of their space. They are taken to move no more
// than they must to stay orthogonal to the others.
Tensor own_columns(const Tensor& u, const Tensor& s) {
  return u.slice_symint(-1, 0, s.sym_size(-1));
}
Tensor further_columns(const Tensor& u, const Tensor& s) {
  return u.slice_symint(-1, s.sym_size(-1));
}
bool has_further_columns(const Tensor& u, const Tensor& s) {
  return u.sym_size(-1) > s.sym_size(-1);
}

Tensor pull_back(const Tensors& factors, const Tensors& grads) {
  const Tensor &s = factors[1], &vh = factors[2], gs = or_zeros(grads[1], s);
  const bool is_full = has_further_columns(factors[0], s);
  const Tensor u = is_full ? own_columns(factors[0], s) : factors[0];
  if (!grads[0].defined() && !grads[2].defined())
    return kBackward(u, s, vh, without_columns(u), gs, without_columns(vh))[0];
  Tensor gu = or_zeros(grads[0], u);
  if (is_full && grads[0].defined())
    gu = own_columns(gu, s).sub(
        times(further_columns(factors[0], s), times(further_columns(gu, s).mH(), u)));
  return kBackward(u, s, vh, gu, gs, or_zeros(grads[2], vh))[0];
}

Tensors push_forward(const Tensors& factors, const Tensor& da) {
  const Tensor &s = factors[1], u = own_columns(factors[0], s), v = factors[2].mH();
  const Tensor moved = times(da, v), inner = times(u.mH(), moved);
  const Tensor together = over_gaps(hermitian_part(inner), s);
  const Tensor apart = over_sums(inner.sub(inner.mH()).mul(0.5), s);
  Tensor du = times(u, together.add(apart).add(diagonal_of(apart).diag_embed()));
  Tensor dv = times(v, together.sub(off_diagonal(apart)));
  if (is_tall(u)) du = du.add(quotient(moved.sub(times(u, inner)), s.unsqueeze(-2)));
  if (u.is_complex() && has_columns(u)) {
    const Tensor turn = turn_to_keep_phases(v, dv);
    du = du.add(times(u, turn)), dv = dv.add(times(v, turn));
  }
  if (has_further_columns(factors[0], s))
    du = at::cat({du, times(u, times(du.mH(), further_columns(factors[0], s))).neg()}, -1);
  return {du, at::real(diagonal_of(inner)).add(kink(s, is_rough(s, u))), dv.mH()};
}

bool are_of_wide_matrix(const Tensors& factors) {
  return factors[0].sym_size(-2) < factors[2].sym_size(-1);
}

Tensors vjp(const Call& call, const Tensors& grads, Mask) {
  if (!are_of_wide_matrix(call.outputs)) return {pull_back(call.outputs, grads)};
  return {pull_back(adjoints(call.outputs), adjoints(grads)).mH().resolve_conj()};
}

Tensors jvp(const Call& call, const Tensors& tangents) {
  Tensors found = are_of_wide_matrix(call.outputs)
                      ? adjoints(push_forward(adjoints(call.outputs), tangents[0].mH()))
                      : push_forward(call.outputs, tangents[0]);
  for (Tensor& tangent : found) tangent = tangent.resolve_conj();
  return found;
}

// ---- svd and svdvals

// There are p values, U has k columns, and VH has l rows.
void add_sizes(Signature::Sizes& sizes, Attributes attributes) {
  const c10::SymInt m = *sizes.find('m'), n = *sizes.find('n'), p = m.min(n);
  const bool is_full = !attributes.empty() && attributes[0].toBool();
  sizes.core.append({{'p', p}, {'k', is_full ? m : p}, {'l', is_full ? n : p}});
}

Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  if (has_empty_matrices(x)) {
    Tensors results = zero_results(problem);
    for (Tensor* basis : {&results[0], &results[2]})
      *basis = basis->add(at::eye_symint(basis->sym_size(-2), basis->sym_size(-1), x.options()));
    return results;
  }
  const Tamed tamed(is_wide(x) ? x.mH() : x);
  const auto [u, s, vh] = at::linalg_svd(tamed.matrices, problem.attributes[0].toBool());
  const Tensor phases = phases_for(vh.mH());
  const Tensor whole_u = at::cat({own_columns(u, s).mul(phases), further_columns(u, s)}, -1);
  Tensors found{whole_u, s, vh.mul(phases.mH())};
  if (is_wide(x)) found = adjoints(found);
  return {tamed.as_matrices(found[0], x), tamed.as_values(tamed.restored(s), x),
          tamed.as_matrices(found[2], x)};
}

// On the CPU, ATen takes one matrix after another. So a batch is shared out among the threads.
Tensor values_by_aten(const Tensor& x) {
  if (!is_plain_cpu_batch(x)) return at::linalg_svdvals(x);
  const Tensor matrices = x.flatten(0, -3);
  const int64_t count = matrices.size(0), n = std::min(x.size(-2), x.size(-1));
  const Tensor values = x.new_empty({count, n}, c10::toRealValueType(x.scalar_type()));
  share_matrices(count, n, [&](int64_t begin, int64_t end) {
    values.slice(0, begin, end).copy_(at::linalg_svdvals(matrices.slice(0, begin, end)));
  });
  return values.unflatten(0, x.sizes().slice(0, x.dim() - 2));
}

Tensors by_kernel(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const bool has_vectors = !problem.attributes.empty();
  if (x.numel() == 0 || !svd_takes(x, has_vectors, has_vectors && problem.attributes[0].toBool()))
    return {};
  const Tensors results = problem.new_results();
  const bool ran = has_vectors ? svd_into(problem.op, x, results[0], results[1], results[2])
                               : svd_into(problem.op, x, {}, results[0], {});
  return ran ? results : Tensors();
}

const Operator kSvd{{
    .schema = "svd(Tensor x, bool full_matrices=False) -> (Tensor U, Tensor S, Tensor VH)",
    .name = "svd",
    .signature = "(m,n)->(m,k),(p):real,(l,n)",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete = add_sizes,
    .reference = by_aten,
    .kernel = by_kernel,
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{{}, 0b111}; }, vjp, jvp},
    .detour = in_float32,
    .stands_in_for = {reroute::below_autograd<reroute::svd, at::_ops::_linalg_svd>(
        StandIn::Twin::waiting)},
}};

const Operator kSvdvals{{
    .schema = "svdvals(Tensor x) -> Tensor",
    .name = "svdvals",
    .signature = "(m,n)->(p):real",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete = add_sizes,
    .reference =
        [](const Problem& problem) {
          const Tensor& x = problem.inputs[0];
          if (has_empty_matrices(x)) return zero_results(problem);
          const Tamed tamed(x);
          return Tensors{tamed.as_values(tamed.restored(values_by_aten(tamed.matrices)), x)};
        },
    .kernel = by_kernel,
    .reads_lazy_views = true,
    .detour =
        [](const c10::OperatorHandle& op, Arguments given) {
          check_as(op, given);
          return Tensors{kSvd(given[0], false)[1]};
        },
}};

}  // namespace
}  // namespace svd
}  // namespace paddle_ops::linalg
