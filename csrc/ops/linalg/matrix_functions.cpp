// The square root, its inverse, the logarithm and the exponential of a Hermitian matrix.
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/where.h>

#include "ops/linalg/decompositions.h"
#include "ops/linalg/function_change.h"

namespace paddle_ops::linalg {
namespace matrix_functions {
namespace {

using at::Tensor;
using namespace derivative;

// math/linalg/eigh.h says what the results hold.
Tensors by_aten(const Problem& problem) {
  const Tensor& x = problem.inputs[0];
  if (has_empty_matrices(x)) return zero_results(problem);
  const int kind = function_named(problem.attributes[0].toStringView()).kind;
  Tamed tamed(lower_triangle(x));
  const auto [w, q] = at::linalg_eigh(tamed.matrices);
  const Tensor values =
      kind == Eigh::kExponential ? tamed.restored(w) : w.clamp_min(0).sqrt().mul(tamed.root);
  const Tensor weights = kind == Eigh::kRoot          ? values
                         : kind == Eigh::kInverseRoot ? values.reciprocal()
                         : kind == Eigh::kLogarithm   ? values.log().mul(2)
                                                      : values.exp();
  Tensor is_defined = weights.isfinite().all(-1, true);
  if (kind == Eigh::kRoot) {
    const int n = x.sym_size(-1).guard_int(__FILE__, __LINE__);
    is_defined =
        w.slice(-1, 0, 1).ge(w.slice(-1, -1).mul(-Eigh::rounding_below_zero(n) * epsilon_of(w)));
  }
  tamed.faults = at::where(is_defined, tamed.faults, NAN);
  const c10::SymInt kept = *problem.sizes.find('k');
  return {tamed.as_matrices(composed(q, weights), x),
          tamed.as_matrices(q.slice_symint(-1, 0, kept).clone(), x),
          tamed.as_values(values.slice_symint(-1, 0, kept).clone(), x)};
}

Tensors by_kernel(const Problem& given) {
  Problem problem = given;
  const Function& function = function_named(problem.attributes[0].toStringView());
  problem.op = function.op;
  return kEighFinder.fill(problem, eigh_form(problem.inputs[0], function.kind), problem.inputs,
                          {Eigh::kResult, Eigh::kMatrix, Eigh::kValues});
}

// The derivative is its own adjoint.
Tensors change(const Call& call, const Tensor& c) {
  return {function_change(call.inputs[0], call.outputs[1], call.outputs[2], c,
                          call.attributes[0].toStringView())};
}

const Operator kFunction{{
    .schema = "_matrix_function(Tensor x, str function, bool keeps_basis) -> "
              "(Tensor result, Tensor basis, Tensor values)",
    .name = "matrix function",
    .signature = "(n,n)->(n,n),(n,k),(k):real",
    .dtypes = Dtypes::with_16_bits,
    .complete =
        [](Signature::Sizes& sizes, Attributes attributes) {
          TORCH_CHECK_VALUE(
              function_named(attributes[0].toStringView()).kind != InEigenbasis::kSkew,
              "matrix function: 'skew' is only the name of a derivative");
          add_columns_if_asked(sizes, attributes);
        },
    .reference = by_aten,
    .kernel = by_kernel,
    .for_onnx = [](const Problem& problem) -> Tensors {
      TORCH_CHECK_VALUE(false, function_named(problem.attributes[0].toStringView()).op,
                        ": ONNX has no such operator");
    },
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{0b1, 0b110}; },
             [](const Call& call, const Tensors& grads, Mask) { return change(call, grads[0]); },
             [](const Call& call, const Tensors& tangents) { return change(call, tangents[0]); }},
    .detour = with_basis_in_float32,
}};

template <int Which>
Tensor apply(const Tensor& x) {
  kFunction.signature().check(kFunctions[Which].op, x);
  return kFunction(x, kFunctions[Which].name, false)[0];
}

const Composite kPublic[] = {
    {"matrix_sqrth(Tensor x) -> Tensor", calls<apply<0>>, Autocast::float32},
    {"matrix_rsqrth(Tensor x) -> Tensor", calls<apply<1>>, Autocast::float32},
    {"matrix_logh(Tensor x) -> Tensor", calls<apply<2>>, Autocast::float32},
    {"matrix_exph(Tensor x) -> Tensor", calls<apply<3>>, Autocast::float32},
};

}  // namespace
}  // namespace matrix_functions
}  // namespace paddle_ops::linalg
