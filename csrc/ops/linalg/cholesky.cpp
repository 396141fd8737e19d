// cholesky, and its first-order gradient in one kernel. An upper factor is the adjoint of the
// lower one.
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_cholesky_native.h>
#include <ATen/ops/where.h>

#include "ops/linalg/factorizations.h"
#include "ops/linalg/solve.h"
#include "ops/linalg/spoil.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace cholesky {
namespace {

using at::Tensor;
using namespace derivative;

const Driven kGradientFinder = Driven::of<CholeskyGradient>("cholesky_gradient");

Tensor as_lower(const Tensor& x, Attributes attributes) {
  return attributes[0].toBool() ? x.mH() : x;
}

// Runs an algorithm whose result replaces its last input.
Tensors run_on_lower(const Driven& algorithm, const Problem& problem, bool gives_factor) {
  const Tensor& first = problem.inputs[0];
  const int n = held_size(first.size(-1));
  if (first.numel() == 0) return problem.new_results();
  if (!algorithm.takes({n, n}, first)) return {};
  const Tensors results = problem.new_results();
  Tensors inputs, places(problem.inputs.size());
  for (const Tensor& input : problem.inputs) inputs.push_back(as_lower(input, problem.attributes));
  places.back() = gives_factor ? as_lower(results[0], problem.attributes) : results[0];
  return algorithm.run(problem.op, {n, n}, first, inputs, places) ? results : Tensors();
}

// inverse(t) s inverse(t)^H.
Tensor between_inverses(const Tensor& t, const Tensor& s, const char* kind) {
  return solve_keeping_zeros(t, solve_keeping_zeros(t, s.mH(), kind).mH(), kind);
}

// math/linalg/cholesky.h has the formula.
Tensors backward_in_steps(const Tensor& factor, const Tensor& grad, Attributes attributes) {
  const Tensor l = as_lower(factor, attributes), g = as_lower(grad, attributes).tril();
  const Tensor product = times(l.mH(), g);
  const Tensor s = product.tril().add(product.tril(-1).mH()).mul(0.5);
  return {between_inverses(l.mH(), s, "upper").contiguous()};
}

const Operator kBackward{{
    .schema = "_cholesky_backward(Tensor factor, Tensor grad, bool upper) -> Tensor",
    .name = "cholesky",
    .signature = "(n,n),(n,n)->(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .reference =
        [](const Problem& problem) {
          return backward_in_steps(problem.inputs[0], problem.inputs[1], problem.attributes);
        },
    .kernel =
        [](const Problem& problem) {
          return run_on_lower(kGradientFinder, problem, /*gives_factor=*/false);
        },
    .reads_lazy_views = true,
    .detour = by_reference,
}};

Tensors vjp(const Call& call, const Tensors& grads, Mask) {
  return kBackward(call.outputs[0], grads[0], call.attributes[0]);
}

// The adjoint of the gradient's map. For a Hermitian tangent, the two triangles of s agree.
Tensors jvp(const Call& call, const Tensors& tangents) {
  const Tensor l = as_lower(call.outputs[0], call.attributes);
  const Tensor &da = tangents[0], s = between_inverses(l, da, "lower");
  const Tensor change = times(l, s.tril().add(s.mH().tril(-1)).mul(0.5));
  return {as_lower(change, call.attributes).resolve_conj()};
}

// ATen's factor is column-major, so that of the transpose needs no copy.
Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const auto [factor, info] =
      at::linalg_cholesky_ex(at_least_single(x).mT(), !problem.attributes[0].toBool());
  const Tensor faults = at::where(like_matrices(info, x).eq(0), nan_for_bad_diagonal(factor), NAN);
  return {spoil_with(factor.mT(), faults).to(x.scalar_type())};
}

const Operator kCholesky{{
    .schema = "cholesky(Tensor x, bool upper=False) -> Tensor",
    .name = "cholesky",
    .signature = "(n,n)->(n,n)",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .reference = by_aten,
    .kernel =
        [](const Problem& problem) {
          return run_on_lower(kCholeskyFinder, problem, /*gives_factor=*/true);
        },
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{{}, 0b1}; }, vjp, jvp},
    .detour = in_float32,
    .stands_in_for =
        {reroute::above_autograd<nullptr, at::native::linalg_cholesky, reroute::Errors::checked>(
             "aten::linalg_cholesky"),
         reroute::below_autograd<reroute::cholesky_ex, at::_ops::linalg_cholesky_ex>()},
}};

}  // namespace
}  // namespace cholesky
}  // namespace paddle_ops::linalg
