#include "ops/linalg/operator.h"

#include "ops/explain.h"
#include "ops/runtime.h"

namespace paddle_ops::linalg {

Operator::Operator(Declaration declared)
    : paddle_ops::Operator({.schema = declared.schema,
                            .name = declared.name,
                            .form = "linalg",
                            .rule = declared.rule,
                            .detour = declared.detour,
                            .autocast = declared.autocast,
                            .reads_lazy_views = declared.reads_lazy_views,
                            .stands_in_for = declared.stands_in_for}),
      declared_(std::move(declared)),
      signature_(declared_.signature, declared_.dtypes, handle().schema()) {}

Problem Operator::pose(Arguments arguments) const {
  const size_t count = signature_.inputs().size();
  Inputs inputs;
  for (size_t i = 0; i < count; ++i) inputs.push_back(arguments[i].toTensor());
  Problem problem{declared_.name, signature_, signature_.check(declared_.name, inputs),
                  std::move(inputs), arguments.slice(count)};
  if (declared_.complete) declared_.complete(problem.sizes, problem.attributes);
  signature_.expand(problem.inputs, problem.sizes);
  return problem;
}

Tensors Operator::run(Arguments arguments) const {
  const Problem problem = pose(arguments);
  const KernelScope scope(problem.inputs[0].device());
  for (const at::Tensor& input : problem.inputs) check_storage(problem.op, input);
  Tensors results = declared_.kernel ? declared_.kernel(problem) : Tensors();
  if (!results.empty()) return results;
  PlanLog::instance().note(problem.op, "aten", [] { return "reference"; });
  return declared_.reference(problem);
}

Tensors Operator::meta(Arguments arguments) const { return pose(arguments).new_results(); }

Tensors Operator::reference(Arguments arguments) const {
  return declared_.reference(pose(arguments));
}

Tensors Operator::for_onnx(Arguments arguments) const {
  TORCH_CHECK_VALUE(declared_.for_onnx, declared_.name, ": ONNX has no such operator");
  return declared_.for_onnx(pose(arguments));
}

Tensors by_reference(const c10::OperatorHandle& op, Arguments arguments) {
  return find_operator(name_in_schema(op)).reference(arguments);
}

void add_columns_if_asked(Signature::Sizes& sizes, Attributes attributes) {
  const c10::SymInt columns = attributes.back().toBool() ? *sizes.find('n') : 0;
  sizes.core.emplace_back('k', columns);
}

void check_as(const c10::OperatorHandle& op, Arguments arguments) {
  static_cast<const Operator&>(find_operator(name_in_schema(op))).pose(arguments);
}

Tensors in_float32(const c10::OperatorHandle& op, Arguments arguments) {
  const at::Tensor& first = arguments[0].toTensor();
  if (!first.defined() || !is_16_bit(first)) return {};
  c10::Stack stack;
  for (const c10::IValue& value : arguments)
    stack.push_back(value.isTensor() ? at_least_single(value.toTensor()) : value);
  op.callBoxed(stack);
  Tensors results;
  for (const c10::IValue& result : stack)
    results.push_back(result.toTensor().to(first.scalar_type()));
  return results;
}

}  // namespace paddle_ops::linalg
