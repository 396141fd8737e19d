// The elementwise operators' checks, kernels and registration.
#include "ops/map/elementwise.h"

#include <deque>

#include "ops/map/run.h"
#include "ops/registry/operator.h"

namespace paddle_ops::elementwise {
namespace {

using at::Tensor;

at::ScalarType output_type(const Declaration& op, at::ScalarType type) {
  return op.is_predicate ? at::kBool : type;
}

void check_divisor(const Declaration& op, const Tensor& y, at::ScalarType type) {
  if (!y.is_cpu()) return;
  check_storage(op.name, y);
  const Tensor divisors = converted(converted(distinct_part(y), type), working_type(type));
  if (divisors.count_nonzero().item<int64_t>() < divisors.numel())
    throw_zero_division(c10::str(op.name, ": integer division by zero: y holds a 0"));
}

// Our kernels would take bools and small integers through int32 copies. ATen's CPU loops are ten
// times as fast, as long as the rows are long enough for their vectors.
bool suits_aten(const Declaration& op, const Operands& views, c10::SymIntArrayRef shape,
                at::ScalarType type) {
  const bool is_small =
      type == at::kBool || type == at::kByte || type == at::kChar || type == at::kShort;
  if (!op.is_one_aten_op || !is_small || !placed_operand(views).is_cpu()) return false;
  const auto is_whole_or_one = [&](const Tensor& view) {
    return view.numel() == 1 || view.sym_sizes() == shape;
  };
  return std::all_of(views.begin(), views.end(), is_whole_or_one) ||
         shape[memory_order(views, shape.size()).back()] >= thresholds_for(c10::kCPU).map.aten_row;
}

Tensor run_aten(const Declaration& op, const Operands& views, size_t rank, at::ScalarType type) {
  PlanLog::instance().note(op.name, "aten", [] { return "formula"; });
  for (const Tensor& view : views) check_storage(op.name, view);
  const Tensors inputs{converted(views[0], type), converted(views[1], type)};
  return in_order(op.formulas.value(inputs)[0], memory_order(views, rank));
}

Tensors compute(const Declaration& op, at::TensorList inputs, int64_t axis, bool traced) {
  const Alignment alignment(op.name, op.inputs, inputs, axis);
  const at::ScalarType type = common_type(op, inputs);
  const Operands views = alignment.views();
  const BroadcastCall call(op.name, views, alignment.shape(), type, op.condition);
  Tensors outputs(op.outputs);
  if (traced) {
    for (Tensor& output : outputs)
      output = call.new_output(alignment.shape(), output_type(op, type));
    return outputs;
  }
  const c10::Device device = placed_operand(inputs).device();
  const KernelScope scope(device);
  if (op.divides && at::isIntegralType(type, true) && inputs[0].numel())
    check_divisor(op, inputs[1], type);
  const auto by_formula = [&] {
    PlanLog::instance().note(op.name, "aten", [] { return "formula"; });
    return evaluate(op, views, alignment.shape(), type);
  };
  if (!map_kernels(device, type)) return by_formula();
  if (suits_aten(op, views, alignment.shape(), type))
    return {run_aten(op, views, alignment.shape().size(), type)};
  for (Tensor& output : outputs)
    output = call.new_output(alignment.shape(), output_type(op, working_type(type)));
  if (!run_functor(op.name, functor_for(op, inputs, type, {}), /*gradient=*/false, call, device,
                   outputs))
    return by_formula();
  if (working_type(type) != type)
    for (Tensor& output : outputs) output = output.to(output_type(op, type));
  return outputs;
}

std::string schema_of(const Declaration& op) {
  std::string schema = op.schema_name() + "(";
  for (const char* input : op.inputs) schema += c10::str("Tensor ", input, ", ");
  return schema + "int axis=-1) -> " + (op.outputs == 1 ? "Tensor" : "(Tensor, Tensor)");
}

class MapOperator final : public Operator {
 public:
  explicit MapOperator(const Declaration& op)
      : Operator({.schema = schema_of(op), .name = op.name, .form = "map", .rule = rule_of(op)}),
        op_(op) {}

  Tensors run(Arguments arguments) const override {
    return compute(op_, inputs_in(arguments), arguments.back().toInt(), /*traced=*/false);
  }
  Tensors meta(Arguments arguments) const override {
    return compute(op_, inputs_in(arguments), arguments.back().toInt(), /*traced=*/true);
  }
  Tensors reference(Arguments arguments) const override {
    const Operands inputs = inputs_in(arguments);
    const Alignment alignment(op_.name, op_.inputs, inputs, arguments.back().toInt());
    return evaluate(op_, alignment.views(), alignment.shape(), common_type(op_, inputs));
  }

 private:
  Operands inputs_in(Arguments arguments) const {
    Operands inputs;
    for (size_t i = 0; i < op_.inputs.size(); ++i) inputs.push_back(arguments[i].toTensor());
    return inputs;
  }

  const Declaration& op_;
};

const std::deque<MapOperator> kMapOperators(declarations().begin(), declarations().end());

}  // namespace

at::ScalarType common_type(const Declaration& op, at::TensorList inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::ScalarType type = inputs[i].scalar_type();
    TORCH_CHECK_TYPE(int(i) != op.condition || type == at::kBool, op.name, ": ", op.inputs[i],
                     " must be bool, but is ", dtype_name(type));
    TORCH_CHECK_TYPE(kind_of(type), op.name, ": ", op.inputs[i], " is ", dtype_name(type),
                     ", which no operator of ours takes");
  }
  const at::ScalarType type = promoted_type(inputs.slice(op.condition + 1));
  // x and y must be of a kind that the operator takes, whatever a third operand's dtype is.
  const at::ScalarType pair =
      op.inputs.size() == 3 && op.condition < 0 ? promoted_type(inputs.slice(0, 2)) : type;
  for (const at::ScalarType found : {pair, type})
    TORCH_CHECK_TYPE(kind_of(found) & op.kinds, op.name, ": x is ",
                     dtype_name(inputs[op.condition + 1].scalar_type()), " and y is ",
                     dtype_name(inputs[op.condition + 2].scalar_type()),
                     ", but it is not defined for ", dtype_name(found));
  return type;
}

Tensors for_formulas(const Declaration& op, at::TensorList inputs, at::ScalarType type) {
  const at::ScalarType arithmetic = at::toOpMathType(working_type(type));
  Tensors converted(inputs.begin(), inputs.end());
  for (size_t i = op.condition + 1; i < converted.size(); ++i) {
    Tensor& input = converted[i];
    if (!input.defined()) continue;
    const bool exact = is_constant(input) && at::isReducedFloatingType(type);
    input = (exact ? input : input.to(type)).to(arithmetic);
  }
  return converted;
}

Tensors evaluate(const Declaration& op, const Operands& inputs, c10::SymIntArrayRef shape,
                 at::ScalarType type) {
  Tensors outputs = op.formulas.value(for_formulas(op, inputs, type));
  for (Tensor& output : outputs)
    output = in_order(output.to(output_type(op, type)), memory_order(inputs, shape.size()));
  return outputs;
}

std::vector<std::pair<int64_t, at::ScalarType>> prepare(const std::string& name,
                                                        const Tensors& inputs, int64_t axis) {
  const Declaration& op = declaration_named(name);
  const Operands views = Alignment(op.name, op.inputs, inputs, axis).views();
  const at::ScalarType type = common_type(op, inputs);
  std::vector<std::pair<int64_t, at::ScalarType>> prepared;
  for (const Tensor& view : views)
    prepared.emplace_back(view.dim(), int(prepared.size()) == op.condition ? at::kBool : type);
  return prepared;
}

}  // namespace paddle_ops::elementwise
