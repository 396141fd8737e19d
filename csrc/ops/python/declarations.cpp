// What the rules in torch_paddle_ops/_rules read from the operators' declarations.
#include "ops/contraction/operator.h"
#include "ops/linalg/operator.h"
#include "ops/map/elementwise.h"
#include "ops/python/bindings.h"

namespace paddle_ops::python {
namespace {

c10::IValue to_value(py::handle object, const c10::Type& type) {
  switch (type.kind()) {
    case c10::TypeKind::TensorType:
      return object.cast<at::Tensor>();
    case c10::TypeKind::BoolType:
      return object.cast<bool>();
    case c10::TypeKind::IntType:
      return object.cast<int64_t>();
    case c10::TypeKind::FloatType:
      return object.cast<double>();
    case c10::TypeKind::StringType:
      return object.cast<std::string>();
    default:
      TORCH_INTERNAL_ASSERT(type.kind() == c10::TypeKind::ListType, "an argument of ", type.str());
      if (type.containedType(0)->kind() == c10::TypeKind::BoolType)
        return object.cast<std::vector<bool>>();
      return c10::SymIntArrayRef(object.cast<std::vector<c10::SymInt>>());
  }
}

// The schema's arguments from `first` on. The dispatcher drops those at the end that equal their
// defaults before it calls a Python rule, so they are put back.
c10::Stack to_arguments(const Operator& op, size_t first, const py::sequence& given) {
  const std::vector<c10::Argument>& wanted = op.handle().schema().arguments();
  c10::Stack values;
  for (size_t i = first; i < wanted.size(); ++i)
    values.push_back(i - first < given.size() ? to_value(given[i - first], *wanted[i].type())
                                              : wanted[i].default_value().value());
  return values;
}

py::list describe_operators() {
  py::list described;
  for (const Operator* op : all_operators()) {
    py::list inputs, results;
    if (const auto* on_matrices = dynamic_cast<const linalg::Operator*>(op)) {
      const auto& names = op->handle().schema().arguments();
      for (const auto& term : on_matrices->signature().inputs())
        inputs.append(py::make_tuple(names[inputs.size()].name(), term.axes.size()));
      for (const auto& term : on_matrices->signature().results())
        results.append(py::make_tuple(term.stacked ? 1 : 0, term.axes.size()));
    }
    described.append(py::make_tuple(name_in_schema(op->handle()), op->traits().name,
                                    op->traits().form, inputs, results));
  }
  return described;
}

Tensors lower(const std::string& name, const py::sequence& given, bool for_onnx) {
  const Operator& op = find_operator(name);
  const c10::Stack arguments = to_arguments(op, 0, given);
  return for_onnx ? op.for_onnx(arguments) : op.reference(arguments);
}

py::tuple describe_product(const std::string& name, const std::vector<c10::SymInt>& x,
                           const std::vector<c10::SymInt>& y, const py::sequence& given) {
  const auto& op = dynamic_cast<const contraction::Operator&>(find_operator(name));
  const c10::Stack attributes = to_arguments(op, 2, given);
  const auto product = op.describe(x, y, attributes);
  const Equation& equation = product.equation;
  return py::make_tuple(equation.text(), product.alpha, c10::SymIntArrayRef(product.shape).vec(),
                        py::make_tuple(x.size(), y.size(), product.shape.size()),
                        py::make_tuple(equation.x.size(), equation.y.size(), equation.out.size()));
}

std::array<std::string, 3> name_axes(const std::string& equation, std::array<int64_t, 3> ranks) {
  return Equation::parse(equation).name_axes(ranks);
}

}  // namespace

void bind_declarations(py::module_& module) {
  module.def("describe_operators", describe_operators);
  module.def("composite_names", composite_names);
  module.def("lower", torch::wrap_pybind_function(lower));
  module.def("describe_product", torch::wrap_pybind_function(describe_product));
  module.def("name_axes", torch::wrap_pybind_function(name_axes));
  module.def("prepare_elementwise", torch::wrap_pybind_function(elementwise::prepare));
}

}  // namespace paddle_ops::python
