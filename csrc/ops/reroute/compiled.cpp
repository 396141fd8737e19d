#include "ops/reroute/compiled.h"

#include <ATen/ops/where.h>

#include "ops/contraction/operator.h"
#include "ops/reroute/determinants.h"

namespace paddle_ops::reroute {
namespace compiled {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

// ---- After autograd. The stand-in decides as the graph runs, on the real shapes.

class Twin final : public c10::OperatorKernel {
 public:
  explicit Twin(const c10::OperatorHandle& original) : original_(original) {}

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet, c10::Stack* stack) {
    const Compiled asked;
    original_.callBoxed(stack);
  }

 private:
  c10::OperatorHandle original_;
};

// ---- Before autograd, so that our derivatives come along

Tensor logdet(const Tensor& x) {
  const auto [sign, logarithm] = traceable_slogdet(x);
  if (x.is_complex()) return sign.log().add(logarithm);
  return at::where(sign.eq(-1), std::numeric_limits<double>::quiet_NaN(), logarithm);
}

// A product with a vector, or without a sum, in a form that Inductor fuses on any device.
Tensor multiply_and_sum(const Tensor& x, const Tensor& y, at::ScalarType type) {
  const Tensor a = at_least_single(x.to(type)), b = at_least_single(y.to(type));
  if (y.dim() == 1) return a.mul(b).sum(-1).to(type);
  return a.unsqueeze(-1).mul(x.dim() == 1 ? b : b.unsqueeze(-3)).sum(-2).to(type).contiguous();
}

// `layout` lists the result's axes as they lie in memory.
Tensor einsum(std::string_view equation, at::TensorList operands, at::IntArrayRef layout) {
  const contraction::Subscripts subscripts(equation, operands);
  std::string stored;
  for (const int64_t axis : layout) stored += subscripts.output.at(axis);
  return contract_all(subscripts, operands, stored)
      .permute(contraction::permutation(stored, subscripts.output));
}

// Inductor has fusions for attention and for dense layers, which look for torch's own products. So
// such a product is left until those have had their turn.
Reason decline_matmul_in_graph(const Tensor& x, const Tensor& y, Setting setting) {
  Shape<int64_t> shape;
  setting.may_write_loop = expands(x, y) || is_thin(x, y, setting.device) || x.size(-1) == 1;
  const Reason reason = decline_matmul(x, y, setting, shape);
  if (setting.may_write_loop || (reason && reason != kFused)) return reason;
  return std::min(x.dim(), y.dim()) > 2 ? kUnlisted : kTooLarge;
}

}  // namespace
}  // namespace compiled

std::vector<std::string> define_twins() {
  using namespace compiled;
  static auto& library = *new torch::Library(torch::Library::DEF, "paddle_ops_rerouted",
                                             std::nullopt, __FILE__, __LINE__);
  const std::pair<std::string, torch::CppFunction (*)()> composites[] = {
      {"linalg_det(Tensor x) -> Tensor", calls<traceable_det>},
      {"linalg_slogdet(Tensor x) -> (Tensor, Tensor)", calls<traceable_slogdet>},
      {"logdet(Tensor x) -> Tensor", calls<logdet>},
      {"multiply_and_sum(Tensor x, Tensor y, ScalarType dtype) -> Tensor", calls<multiply_and_sum>},
      {"einsum(str equation, Tensor[] operands, int[] layout) -> Tensor", calls<compiled::einsum>}};
  for (const auto& [schema, function] : composites) {
    library.def(schema.c_str());
    for (const Key key : {Key::CompositeImplicitAutograd, Key::FuncTorchBatched})
      library.impl(schema.substr(0, schema.find('(')).c_str(), torch::dispatch(key, function()));
  }

  std::vector<std::string> names;
  for (const Operator* op : all_operators())
    for (const StandIn& stand_in : op->traits().stands_in_for) {
      if (stand_in.twin == StandIn::Twin::none) continue;
      const auto original = c10::Dispatcher::singleton().findSchemaOrThrow(stand_in.aten_name, "");
      const std::string& name = names.emplace_back(name_in_schema(original));
      std::vector<at::Tag> tags{at::Tag::flexible_layout};
      if (stand_in.twin == StandIn::Twin::waiting) tags.push_back(at::Tag::cudagraph_unsafe);
      library.def(original.schema().cloneWithName(name, ""), std::as_const(tags));
      library.impl(name.c_str(), torch::dispatch(Key::CompositeExplicitAutograd,
                                                 torch::CppFunction::makeFromBoxedFunctor(
                                                     std::make_unique<Twin>(original))));
    }
  return names;
}

Reason decline_in_graph(std::string_view op, at::TensorList operands, std::string_view equation,
                        Setting setting) {
  using namespace compiled;
  Shape<int64_t> shape;
  if (op == "det") return decline_determinant(operands[0], setting);
  if (op == "matmul") return decline_matmul_in_graph(operands[0], operands[1], setting);
  if (op == "mm" && !is_thin(operands[0], operands[1], setting.device)) return kTooLarge;
  if (op != "einsum") return decline_matmul(operands[0], operands[1], setting, shape);
  if (!are_factors(operands, setting.device) || at::isIntegralType(operands[0].scalar_type(), true))
    return kUnlisted;
  try {
    const contraction::Subscripts subscripts(equation, operands);
    return decline_einsum(subscripts, cheapest_network(subscripts), operands, setting);
  } catch (const c10::ValueError&) {
    return kArguments;
  }
}

}  // namespace paddle_ops::reroute
