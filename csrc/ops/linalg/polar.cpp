// The polar decomposition a = r s. Its derivatives divide only by sums of singular values, so they
// hold at ties.
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/ones_like.h>

#include "ops/linalg/aten_lu.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/function_change.h"
#include "ops/linalg/vector_derivatives.h"

namespace paddle_ops::linalg {
namespace polar {
namespace {

using at::Tensor;
using namespace derivative;

// The solution t of s t + t s = c - c^H.
Tensor spin(const Call& call, const Tensor& c) {
  return function_change(call.outputs[1], call.outputs[2], call.outputs[3], c, "skew");
}

// (x - r inner) inverse(s), where inner = r^H x. It is zero for a square matrix.
Tensor outside(const Call& call, const Tensor& x, const Tensor& inner) {
  const Tensor &r = call.outputs[0], &s = call.outputs[1];
  if (!x.defined() || !is_tall(r)) return {};
  return solve_keeping_zeros(s, x.sub(times(r, inner)).mH(), "general").mH();
}

Tensors vjp(const Call& call, const Tensors& grads, Mask) {
  const Tensor &r = call.outputs[0], &s = call.outputs[1];
  if (!grads[0].defined() && !grads[1].defined()) return Tensors(1);
  const Tensor inner = times(r.mH(), grads[0]);
  const Tensor of_s = grads[1].defined() ? hermitian_part(grads[1]) : Tensor();
  const Tensor turn = spin(call, plus(inner, times(s, of_s)));
  return {plus(times(r, plus(turn, of_s)), outside(call, grads[0], inner))};
}

Tensors jvp(const Call& call, const Tensors& tangents) {
  const Tensor &r = call.outputs[0], &s = call.outputs[1];
  const Tensor inner = times(r.mH(), tangents[0]), turn = spin(call, inner);
  return {plus(times(r, turn), outside(call, tangents[0], inner)),
          hermitian_part(inner.sub(times(turn, s)))};
}

void check_and_add_sizes(Signature::Sizes& sizes, Attributes attributes) {
  const c10::SymInt m = *sizes.find('m'), n = *sizes.find('n');
  TORCH_CHECK_VALUE(m >= n, "polar: x must be square or tall, but it is ", m, " by ", n);
  TORCH_CHECK_VALUE(!attributes[0].toBool() || agree(m, n),
                    "polar: with proper=True, x must be square, but it is ", m, " by ", n);
  add_columns_if_asked(sizes, attributes);
}

void check_real(const Tensor& x, bool proper) {
  TORCH_CHECK_TYPE(!proper || !x.is_complex(),
                   "polar: with proper=True, x must be real, but it is ",
                   dtype_name(x.scalar_type()));
}

bool is_proper(const Problem& problem) {
  check_real(problem.inputs[0], problem.attributes[0].toBool());
  return problem.attributes[0].toBool();
}

Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const bool proper = is_proper(problem);
  if (has_empty_matrices(x)) return zero_results(problem);
  const Tamed tamed(x);
  auto [u, s, vh] = at::linalg_svd(tamed.matrices, /*full_matrices=*/false);
  if (proper) {
    const Tensor sign = aten_determinants(u.matmul(vh)).sign().unsqueeze(-1);
    const Tensor signs = at::cat({at::ones_like(s.slice(-1, 1)), sign}, -1);
    u = u.mul(signs.unsqueeze(-2)), s = s.mul(signs);
  }
  const Tensor stretch = composed(vh.mH(), s).mul(tamed.root.square().unsqueeze(-1));
  const c10::SymInt kept = *problem.sizes.find('k');
  return {tamed.as_matrices(u.matmul(vh), x), tamed.as_matrices(stretch, x),
          tamed.as_matrices(vh.mH().slice_symint(-1, 0, kept).clone(), x),
          tamed.as_values(tamed.restored(s.slice_symint(-1, 0, kept)), x)};
}

Tensors by_kernel(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  const Form form = svd_form(x, is_proper(problem) ? Svd::kRotation : Svd::kPolar);
  if (x.numel() == 0 || !svd_takes(form, x)) return {};
  const Tensors results = problem.new_results();
  const bool ran = kSvdFinder.run(problem.op, form, x, x,
                                  {{}, results[3], results[2].mT(), results[0], results[1]});
  return ran ? results : Tensors();
}

const Operator kPolar{{
    .schema = "_polar(Tensor x, bool proper, bool keeps_basis) -> "
              "(Tensor R, Tensor S, Tensor basis, Tensor values)",
    .name = "polar",
    .signature = "(m,n)->(m,n),(n,n),(n,k),(k):real",
    .dtypes = Dtypes::with_16_bits,
    .complete = check_and_add_sizes,
    .reference = by_aten,
    .kernel = by_kernel,
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{{}, 0b1111}; }, vjp, jvp},
    .detour = with_basis_in_float32,
}};

std::tuple<Tensor, Tensor> polar(const Tensor& x, bool proper) {
  kPolar.signature().check("polar", x);
  check_real(x, proper);
  const Tensors found = kPolar(x, proper, false);
  return {found[0], found[1]};
}

const Composite kPublic{"polar(Tensor x, bool proper=False) -> (Tensor R, Tensor S)", calls<polar>,
                        Autocast::float32};

}  // namespace
}  // namespace polar
}  // namespace paddle_ops::linalg
