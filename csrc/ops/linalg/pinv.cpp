// pinv. Its derivative holds at any constant rank, and at ties, where svd's would not.
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/where.h>

#include "ops/linalg/decompositions.h"
#include "ops/linalg/solve.h"

namespace paddle_ops::linalg {
namespace pinv {
namespace {

using at::Tensor;
using namespace derivative;

// p p^H da^H.
Tensor through_both_inverses(const Tensor& p, const Tensor& da) {
  if (!is_tall(da) || has_empty_matrices(da)) return times(p, times(da, p).mH());
  // That order would make a large square. This one could leave the range, unless it is scaled.
  const Tensor largest = p.detach().abs().amax({-2, -1}, true);
  const Tensor scale = at::where(largest.gt(0), largest, 1);
  return times(times(p.div(scale), p.mH()), da.mH()).mul(scale);
}

// -p da p + p p^H da^H (I - a p) + (I - p a) da^H p^H p.
Tensor change(const Tensor& a, const Tensor& p, const Tensor& da) {
  if (is_wide(a)) return change(a.mH(), p.mH(), da.mH()).mH();
  const Tensor b = times(p, da), t = through_both_inverses(p, da);
  return t.sub(times(times(t, a).add(times(times(p, a), b.mH())).add(b).sub(b.mH()), p));
}

Tensor from_lower(const Tensor& x) {
  return lower_triangle(x).add(x.tril(-1).conj_physical().mT());
}

Tensors by_aten(const Problem& problem) {
  const Tensor &x = problem.inputs[0], rcond = problem.inputs[1].unsqueeze(-1);
  if (has_empty_matrices(x)) return zero_results(problem);
  Tamed tamed(problem.attributes[0].toBool() ? from_lower(x) : x);
  const auto [u, s, vh] = at::linalg_svd(tamed.matrices, /*full_matrices=*/false);
  const Tensor is_kept = s.gt(s.slice(-1, 0, 1).mul(rcond).clamp_min(0));
  const Tensor inverses = at::where(is_kept, at::where(is_kept, s, 1).reciprocal(), 0);
  const Tensor inverse = vh.mH().mul(inverses.unsqueeze(-2)).matmul(u.mH());
  tamed.faults = at::where(rcond.isnan(), NAN, tamed.faults);
  return {tamed.as_matrices(inverse.div(tamed.root.square().unsqueeze(-1)), x)};
}

at::ScalarType type_of_rcond(const Tensor& x) {
  return c10::toRealValueType(c10::promoteTypes(x.scalar_type(), at::kFloat));
}

Tensors by_kernel(const Problem& problem) {
  const Tensor &x = problem.inputs[0], &rcond = problem.inputs[1];
  Form form = svd_form(x, Svd::kPseudoinverse);
  form.extra = problem.attributes[0].toBool();
  if (x.numel() == 0 || rcond.scalar_type() != type_of_rcond(x) || !svd_takes(form, x)) return {};
  const Tensors results = problem.new_results();
  const auto as_tall = [&](const Tensor& t) { return is_wide(x) ? t.mH() : t; };
  const bool ran = kSvdFinder.run(problem.op, form, x, {as_tall(x), {}, {}, {}, rcond},
                                  {{}, {}, {}, as_tall(results[0]).conj()});
  return ran ? results : Tensors();
}

Tensors with_whole_matrix_in_float32(const c10::OperatorHandle& op, Arguments given) {
  if (!given[2].toBool()) return in_float32(op, given);
  check_as(op, given);
  const Tensor& x = given[0].toTensor();
  const Tensor found = find_operator("_pinv")(from_lower(at_least_single(x)), given[1], false)[0];
  return {found.to(x.scalar_type())};
}

const Operator kPinv{{
    .schema = "_pinv(Tensor x, Tensor rcond, bool hermitian) -> Tensor",
    .name = "pinv",
    .signature = "(m,n),():any->(n,m)",
    .dtypes = Dtypes::with_16_bits,
    .autocast = Autocast::float32,
    .complete =
        [](Signature::Sizes& sizes, Attributes attributes) {
          const c10::SymInt &m = *sizes.find('m'), &n = *sizes.find('n');
          TORCH_CHECK_VALUE(!attributes[0].toBool() || agree(m, n), "pinv: x is ", m, " by ", n,
                            ", but a Hermitian matrix is square");
        },
    .reference = by_aten,
    .kernel = by_kernel,
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{0b1, 0b1}; },
             [](const Call& call, const Tensors& grads, Mask) {
               const Tensor found = change(call.inputs[0], call.outputs[0], grads[0].mH());
               return Tensors{found.mH().resolve_conj(), {}};
             },
             [](const Call& call, const Tensors& tangents) {
               if (!tangents[0].defined()) return Tensors(1);
               return Tensors{change(call.inputs[0], call.outputs[0], tangents[0]).resolve_conj()};
             }},
    .detour = with_whole_matrix_in_float32,
}};

Tensor pinv(const Tensor& x, std::optional<double> rcond, bool hermitian) {
  kPinv.signature().check("pinv", x);
  TORCH_CHECK_VALUE(!rcond || *rcond >= 0, "pinv: rcond must be zero or more, not ", *rcond);
  const c10::SymFloat longer = x.sym_size(-2).max(x.sym_size(-1));
  const at::Scalar part = rcond ? at::Scalar(*rcond) : at::Scalar(longer * epsilon_of(x));
  return kPinv(x, x.new_full({}, part, type_of_rcond(x)), hermitian)[0];
}

const Composite kPublic{"pinv(Tensor x, float? rcond=None, bool hermitian=False) -> Tensor",
                        calls<pinv>, Autocast::float32};

}  // namespace
}  // namespace pinv
}  // namespace paddle_ops::linalg
