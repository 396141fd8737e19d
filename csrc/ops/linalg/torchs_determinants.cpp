// Determinants for torch's own calls under torch.func and torch.compile, where a stand-in must be
// an operator. They differ from _cofactors and _factorize in taking infinite entries as torch does.
// Their last result has no columns unless `has_gradient`, which a derivative sets by itself.
#include "ops/linalg/lu.h"
#include "ops/linalg/vector_derivatives.h"

namespace paddle_ops::linalg {
namespace as_torch {
namespace {

bool has_gradient(Attributes attributes) { return attributes[0].toBool(); }

template <const Operator& like>
Tensors reference(const Problem& problem) {
  Tensors results = like.reference({problem.inputs[0]});
  if (!has_gradient(problem.attributes)) results.back() = problem.new_results().back();
  return results;
}

template <Value value, Gradient gradient>
Tensors kernel(const Problem& problem) {
  const at::Tensor& x = problem.inputs[0];
  const bool is_wanted = has_gradient(problem.attributes);
  const Factors found = factorize(problem.op, x, value, is_wanted ? gradient : Gradient::none,
                                  {Pivoting::rows, /*takes_infinities=*/true});
  const at::Tensor last = is_wanted ? found.gradient : problem.new_results().back();
  return value == Value::determinant ? Tensors{found.value, last}
                                     : Tensors{found.value, found.logarithm, last};
}

Tensors with_gradient(const c10::OperatorHandle& op, Arguments arguments) {
  if (has_gradient(arguments.slice(1))) return {};
  Tensors results = find_operator(name_in_schema(op))(arguments[0], true);
  results.back() = without_columns(results.back());
  return results;
}

// The other operator may not have been made yet.
template <const Operator& like>
derivative::Rule rule_of() {
  return {[](auto... given) { return like.traits().rule.save(given...); },
          [](const auto&... given) { return like.traits().rule.vjp(given...); },
          [](const auto&... given) { return like.traits().rule.jvp(given...); }};
}

}  // namespace
}  // namespace as_torch

const Operator kTorchsDet{{
    .schema = "_torchs_det(Tensor x, bool has_gradient) -> (Tensor, Tensor)",
    .name = "det",
    .signature = "(n,n)->(),(n,k)",
    .dtypes = Dtypes::from_32_bits,
    .complete = add_columns_if_asked,
    .reference = as_torch::reference<kCofactors>,
    .kernel = as_torch::kernel<Value::determinant, Gradient::cofactors>,
    .reads_lazy_views = true,
    .rule = as_torch::rule_of<kCofactors>(),
    .detour = as_torch::with_gradient,
}};

const Operator kTorchsSlogdet{{
    .schema = "_torchs_slogdet(Tensor x, bool has_gradient) -> (Tensor, Tensor, Tensor)",
    .name = "slogdet",
    .signature = "(n,n)->(),():real,(n,k)",
    .dtypes = Dtypes::from_32_bits,
    .complete = add_columns_if_asked,
    .reference = as_torch::reference<kFactorize>,
    .kernel = as_torch::kernel<Value::sign_and_logarithm, Gradient::inverse_or_zero>,
    .reads_lazy_views = true,
    .rule = as_torch::rule_of<kFactorize>(),
    .detour = as_torch::with_gradient,
}};

}  // namespace paddle_ops::linalg
