#include "ops/autograd/derivative.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <algorithm>
#include <cctype>
#include <mutex>

#include "ops/version.h"

namespace paddle_ops::derivative {
namespace {

namespace autograd = torch::autograd;
namespace compiled = torch::dynamo::autograd;
using Values = c10::ArrayRef<c10::IValue>;

Tensors to_tensors(Values values) {
  Tensors tensors;
  tensors.reserve(values.size());
  for (const c10::IValue& value : values) tensors.push_back(value.toTensor());
  return tensors;
}

std::vector<autograd::SavedVariable> save(const Tensors& tensors, Mask kept, bool are_outputs) {
  std::vector<autograd::SavedVariable> saved(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    if (kept[i]) saved[i] = autograd::SavedVariable(tensors[i], are_outputs);
  return saved;
}

Spec spec_for_node(const at::Tensor& input) {
  if (!input.defined()) return {{}, at::kFloat};
  Spec spec = Spec::of(input);
  spec.is_transposed = input.dim() == 2 && input.layout() == at::kStrided &&
                       input.sym_stride(0).maybe_as_int() == 1 &&
                       input.sym_stride(1).maybe_as_int() != 1;
  return spec;
}

Tensors pull_back(const Rule& rule, const Call& call, Tensors grads, Mask wanted) {
  const auto defined = [](const at::Tensor& grad) { return grad.defined(); };
  for (at::Tensor& grad : grads)
    if (grad.defined() && grad.layout() != at::kStrided) grad = grad.to_dense();
  if (wanted.any() && std::any_of(grads.begin(), grads.end(), defined))
    return rule.vjp(call, grads, wanted);
  return Tensors(call.inputs.size());
}

void push_forward(const Rule& rule, Call call) {
  Tensors tangents;
  for (at::Tensor& input : call.inputs) {
    tangents.push_back(input.defined() ? input._fw_grad(kForwardLevel) : at::Tensor());
    if (tangents.back().defined()) input = input._fw_primal(kForwardLevel);
  }
  set_tangents(call.outputs, rule.jvp(call, tangents));
}

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                        c10::Stack* stack) {
  const at::AutoDispatchBelowADInplaceOrView below;
  op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

// The graph node of every operator.
struct Backward final : autograd::Node {
  Backward(const c10::OperatorHandle& op, const Rule& rule) : op(op), rule(rule) {}

  // paddle_ops::matmul_v2 is MatmulV2Backward.
  std::string name() const override {
    const std::string& qualified = op.operator_name().name;
    std::string camel;
    for (size_t i = qualified.rfind(':') + 1; i < qualified.size(); ++i) {
      const bool starts_word = !std::isalnum(qualified[i - 1]);
      if (qualified[i] != '_') camel += starts_word ? std::toupper(qualified[i]) : qualified[i];
    }
    return camel + "Backward";
  }

  Tensors apply(Tensors&& grads) override {
    return pull_back(rule, unpack(), std::move(grads), wanted());
  }

  void release_variables() override {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto* group : {&inputs, &outputs})
      for (autograd::SavedVariable& saved : *group) saved.reset_data();
  }

  // Compiled autograd's cache key. Without the name, rule and attributes, it would reuse a graph
  // made for another operator or other flags.
  void compiled_args(compiled::CompiledNodeArgs& key) const override {
    key.collect(op.operator_name().name);
    key.collect(reinterpret_cast<int64_t>(&rule));
    for (const c10::IValue& attribute : attributes) key.collect(attribute, /*nested=*/true);
    for (const Spec& spec : specs) {
      key.collect(c10::SymIntArrayRef(spec.shape));
      key.collect(spec.type);
      key.collect(spec.is_transposed);
    }
    key.collect(inputs, /*is_output=*/false);
    key.collect(outputs, /*is_output=*/true);
  }

  // Compiled autograd passes placeholders, so the vjp enters its graph as a function to run later.
  Tensors apply_with_saved(const Tensors& grads, compiled::SwapSavedVariables& swap) override {
    swap.before(inputs), swap.before(outputs);
    for (Spec& spec : specs) swap.before(spec.shape);
    const Call now = unpack();
    std::vector<c10::IValue> values(now.inputs.begin(), now.inputs.end());
    values.insert(values.end(), now.outputs.begin(), now.outputs.end());
    std::vector<at::TypePtr> types(values.size(), at::TensorType::get());
    for (const Spec& spec : specs)
      for (const c10::SymInt& size : spec.shape) values.emplace_back(size);
    types.resize(values.size(), at::SymIntType::get());
    swap.after(inputs), swap.after(outputs);
    for (Spec& spec : specs) swap.after(spec.shape);

    const auto vjp = [rule = rule, attributes = attributes, specs = specs, wanted = wanted(),
                      results = outputs.size()](const Tensors& grads, Values values) {
      auto traced = specs;
      const c10::IValue* size = values.begin() + specs.size() + results;
      for (Spec& spec : traced)
        for (c10::SymInt& place : spec.shape) place = (size++)->toSymInt();
      const Call call{to_tensors(values.slice(0, specs.size())),
                      to_tensors(values.slice(specs.size(), results)), attributes, traced};
      return pull_back(rule, call, grads, wanted);
    };
    const auto& compiler = compiled::getPyCompilerInterface();
    const std::string function =
        compiler->bind_function(swap.get_py_compiler(), name(), vjp, types,
                                /*is_custom_function=*/true, /*is_traceable=*/true);
    using Metadata = compiled::IValuePacker<std::vector<std::optional<autograd::InputMetadata>>>;
    return compiler->call_function(swap.get_py_compiler(), "apply_functional", function, grads,
                                   values,
                                   Metadata::pack(compiled::get_input_metadata(next_edges())));
  }

  // The inputs that this pass was asked about, which may be fewer than require a gradient.
  Mask wanted() const {
    Mask mask;
    for (size_t i = 0; i < num_outputs(); ++i) mask[i] = task_should_compute_output(i);
    return mask;
  }

  Call unpack() {
    const std::lock_guard<std::mutex> lock(mutex_);
    Call call{{}, {}, attributes, specs};
    for (autograd::SavedVariable& saved : inputs) call.inputs.push_back(saved.unpack());
    for (autograd::SavedVariable& saved : outputs) call.outputs.push_back(saved.unpack(getptr()));
    return call;
  }

  c10::OperatorHandle op;
  const Rule& rule;  // which lasts as long as the process
  c10::SmallVector<c10::IValue, 3> attributes;
  c10::SmallVector<Spec, 2> specs;
  std::vector<autograd::SavedVariable> inputs, outputs;
};

auto new_node(const c10::OperatorHandle& op, const Rule& rule) {
#if PADDLE_OPS_TORCH_VERSION >= 213
  return c10::make_intrusive<Backward>(op, rule);
#else
  // This deleter frees a long graph without overflowing the stack.
  return std::shared_ptr<Backward>(new Backward(op, rule), autograd::deleteNode);
#endif
}

class AutogradKernel final : public c10::OperatorKernel {
 public:
  AutogradKernel(const Rule& rule, Detour detour) : rule_(rule), detour_(detour) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const Values arguments = torch::jit::last(*stack, op.schema().arguments().size());
    size_t inputs = 0;
    bool is_differentiated = false;
    for (; inputs < arguments.size() && arguments[inputs].isTensor(); ++inputs) {
      const at::Tensor& input = arguments[inputs].toTensor();
      is_differentiated |= is_recorded(input) || has_tangent(input);
    }
    if (!is_differentiated) return run_below_autograd(op, keys, stack);
    if (const Tensors results = detour_ ? detour_(op, arguments) : Tensors(); !results.empty()) {
      torch::jit::drop(*stack, arguments.size());
      return void(stack->insert(stack->end(), results.begin(), results.end()));
    }
    const c10::SmallVector<c10::IValue, 3> attributes(arguments.begin() + inputs, arguments.end());
    differentiate(op, rule_, {to_tensors(arguments.slice(0, inputs)), {}, attributes, {}}, [&] {
      run_below_autograd(op, keys, stack);
      return to_tensors(torch::jit::last(*stack, op.schema().returns().size()));
    });
  }

 private:
  Rule rule_;
  Detour detour_;
};

}  // namespace

Tensors differentiate(const c10::OperatorHandle& op, const Rule& rule, Call call,
                      c10::function_ref<Tensors()> compute, std::optional<Mask> transposed) {
  Mask wanted;
  for (size_t i = 0; i < call.inputs.size(); ++i) wanted[i] = is_recorded(call.inputs[i]);
  // Inputs are saved before the operator runs, so that a checkpoint's replay can stop here.
  decltype(new_node(op, rule)) node;
  const Saved kept = wanted.any() ? rule.save(wanted) : Saved{};
  if (wanted.any()) {
    node = new_node(op, rule);
    node->set_next_edges(autograd::collect_next_edges(call.inputs));
    node->attributes.append(call.attributes.begin(), call.attributes.end());
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      node->specs.push_back(spec_for_node(call.inputs[i]));
      if (transposed) node->specs[i].is_transposed = (*transposed)[i];
    }
    node->inputs = save(call.inputs, kept.inputs, /*are_outputs=*/false);
  }
  {
    const at::AutoDispatchBelowADInplaceOrView below;
    call.outputs = compute();
  }
  // Reverse over forward needs the history before the tangents, and forward over reverse needs
  // the tangents before the outputs are saved.
  if (node)
    for (const at::Tensor& output : call.outputs) {
      const bool smooth = output.defined() && autograd::isDifferentiableType(output.scalar_type());
      autograd::set_history(smooth ? output : at::Tensor(), node);
    }
  if (std::any_of(call.inputs.begin(), call.inputs.end(), has_tangent)) push_forward(rule, call);
  if (kept.outputs.any()) node->outputs = save(call.outputs, kept.outputs, /*are_outputs=*/true);
#if PADDLE_OPS_TORCH_VERSION >= 214
  if (node) autograd::fire_node_creation_hooks(node);
#endif
  return std::move(call.outputs);
}

torch::CppFunction kernel(Rule rule, Detour detour) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<AutogradKernel>(rule, detour));
}

}  // namespace paddle_ops::derivative
