#include "ops/linalg/decompositions.h"

#include <ATen/ops/pow.h>
#include <ATen/ops/view_as_real.h>

#include "ops/linalg/factorizations.h"
#include "ops/linalg/spoil.h"
#include "ops/thresholds.h"

namespace paddle_ops::linalg {

bool svd_takes(const Form& form, const at::Tensor& x) {
  const Thresholds& limits = thresholds_for(x.device()).linalg;
  const int64_t largest = x.itemsize() <= 4 ? limits.rotated_matrix : limits.rotated_matrix_8_bytes;
  if (form.kind == Svd::kOnlyValues && x.itemsize() == 16 &&
      form.n > limits.rotated_values_16_bytes)
    return false;
  return form.n <= largest && kSvdFinder.takes(form, x);
}

bool svd_takes(const at::Tensor& x, bool has_vectors, bool is_full) {
  const Form form = svd_form(x, has_vectors ? Svd::kVectors : Svd::kOnlyValues);
  const bool completes = has_vectors && is_full && form.m > form.n;
  return svd_takes(form, x) && (!completes || kQrFinder.takes({form.m, form.n, form.m}, x));
}

bool svd_into(const char* op, const at::Tensor& x, const at::Tensor& u, const at::Tensor& s,
              const at::Tensor& vh) {
  if (!u.defined())
    return kSvdFinder.run(op, svd_form(x, Svd::kOnlyValues), x, is_wide(x) ? x.mH() : x, {{}, s});
  if (is_wide(x)) return svd_into(op, x.mH(), vh.mH(), s, u.mH());
  const Form form = svd_form(x, Svd::kVectors);
  if (u.size(-1) == form.n) {
    at::Tensor results[Svd::kFirst + 1] = {{}, s, vh.conj()};
    results[Svd::slot_of_u(form)] = u;
    return kSvdFinder.run(op, form, x, x, results);
  }
  const at::Tensor thin = x.new_empty(x.sizes(), c10::promoteTypes(x.scalar_type(), at::kFloat));
  if (!svd_into(op, x, thin, s, vh) ||
      !kQrFinder.run(op, {form.m, form.n, form.m}, x, thin, {{}, u}))
    return false;
  u.slice(-1, 0, form.n).copy_(thin);
  return true;
}

Tamed::Tamed(const at::Tensor& x) {
  const at::Tensor given = at_least_single(x), plain = given.detach().resolve_conj();
  const at::Tensor parts = x.is_complex() ? at::view_as_real(plain).flatten(-2) : plain;
  const at::Tensor largest = parts.abs().amax({-2, -1}).unsqueeze(-1);
  const double most = largest.scalar_type() == at::kFloat ? 20 : 200;
  const at::Tensor exponent = largest.log2().div(2).nan_to_num(0, 0, 0).floor();
  root = at::pow(2, exponent.sub(exponent.clamp(-most, most)));
  faults = largest.sub(largest);
  matrices = at::where(faults.eq(0).unsqueeze(-1), given, 0).div(root.square().unsqueeze(-1));
}

at::Tensor Tamed::as_values(const at::Tensor& values, const at::Tensor& given) const {
  return spoil_with(values, faults).to(c10::toRealValueType(given.scalar_type()));
}

at::Tensor Tamed::as_matrices(const at::Tensor& result, const at::Tensor& given) const {
  return spoil_with(result.resolve_conj(), faults.unsqueeze(-1)).to(given.scalar_type());
}

at::Tensor is_leading(const at::Tensor& vectors) {
  const at::Tensor sizes = vectors.detach().abs();
  const at::Tensor is_large = sizes.ge(sizes.amax(-2, true).mul(kLeadingPart));
  return is_large.logical_and(is_large.cumsum(-2).eq(1));
}

at::Tensor phases_for(const at::Tensor& vectors) {
  return at::where(is_leading(vectors), vectors, 0).sum(-2, true).sgn().conj();
}

at::Tensor lower_triangle(const at::Tensor& x) {
  return x.is_complex() ? x.tril(-1).add(at::real(x.diagonal(0, -2, -1)).diag_embed()) : x.tril();
}

at::Tensor composed(const at::Tensor& q, const at::Tensor& weights) {
  const at::Tensor half = q.mul(weights.mul(0.5).unsqueeze(-2)).matmul(q.mH());
  return half.add(half.mH());
}

Tensors zero_results(const Problem& problem) {
  Tensors results = problem.new_results();
  for (at::Tensor& result : results) result = result.new_zeros_symint(result.sym_sizes());
  return results;
}

}  // namespace paddle_ops::linalg
