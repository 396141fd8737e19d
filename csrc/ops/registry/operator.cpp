#include "ops/registry/operator.h"

namespace paddle_ops {
namespace registry {
namespace {

using Key = c10::DispatchKey;

struct Registry {
  torch::Library library{torch::Library::DEF, "paddle_ops", std::nullopt, __FILE__, __LINE__};
  std::vector<const Operator*> operators;
  std::vector<std::string> composites;
};

// Made at its first use, since the operators' source files are initialised in any order.
Registry& instance() {
  static auto& registry = *new Registry;
  return registry;
}

c10::OperatorHandle define(const std::string& schema, std::string_view form = "") {
  std::vector<at::Tag> tags{at::Tag::pt2_compliant_tag};
  // Their results are contiguous, so Inductor need not copy an input into the layout it traced.
  if (form == "contraction" || form == "linalg") tags.push_back(at::Tag::flexible_layout);
  instance().library.def(schema.c_str(), std::as_const(tags));
  const std::string name = "paddle_ops::" + schema.substr(0, schema.find('('));
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "");
}

void implement(const c10::OperatorHandle& op, Key key, torch::CppFunction function) {
  instance().library.impl(op.operator_name().name.c_str(),
                          torch::dispatch(key, std::move(function)));
}

void accept_lazy_views(const c10::OperatorHandle& op) {
  for (Key key : {Key::Conjugate, Key::Negative})
    implement(op, key, torch::CppFunction::makeFallthrough());
}

// A kernel on the dispatcher's stack of values needs no template for each schema, and compiles
// fast.
class BoxedKernel final : public c10::OperatorKernel {
 public:
  BoxedKernel(const Operator& op, bool is_meta) : op_(op), is_meta_(is_meta) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet, c10::Stack* stack) {
    const Arguments arguments = torch::jit::last(*stack, handle.schema().arguments().size());
    Tensors results = is_meta_ ? op_.meta(arguments) : op_.run(arguments);
    torch::jit::drop(*stack, arguments.size());
    for (at::Tensor& result : results) stack->emplace_back(std::move(result));
  }

 private:
  const Operator& op_;
  bool is_meta_;
};

}  // namespace
}  // namespace registry

Operator::Operator(Traits traits)
    : traits_(std::move(traits)), handle_(registry::define(traits_.schema, traits_.form)) {
  using namespace registry;
  for (Key key : {Key::CPU, Key::CUDA, Key::CompositeExplicitAutograd, Key::Meta})
    implement(handle_, key,
              torch::CppFunction::makeFromBoxedFunctor(
                  std::make_unique<BoxedKernel>(*this, key == Key::Meta)));
  implement(handle_, Key::Autograd, derivative::kernel(traits_.rule, traits_.detour));
  if (traits_.reads_lazy_views) accept_lazy_views(handle_);
  register_autocast(instance().library, handle_, traits_.autocast);
  instance().operators.push_back(this);
}

Tensors Operator::tensors_in(c10::Stack stack) {
  Tensors results;
  results.reserve(stack.size());
  for (c10::IValue& result : stack) results.push_back(std::move(result).toTensor());
  return results;
}

Composite::Composite(const char* schema, torch::CppFunction (*function)(), Autocast autocast) {
  using namespace registry;
  const c10::OperatorHandle op = define(schema);
  for (Key key : {Key::CompositeImplicitAutograd, Key::FuncTorchBatched, Key::Batched})
    implement(op, key, function());
  accept_lazy_views(op);
  register_autocast(instance().library, op, autocast);
  instance().composites.emplace_back(name_in_schema(op));
}

const std::vector<const Operator*>& all_operators() { return registry::instance().operators; }

const std::vector<std::string>& composite_names() { return registry::instance().composites; }

const Operator& find_operator(std::string_view name) {
  for (const Operator* op : all_operators())
    if (name_in_schema(op->handle()) == name) return *op;
  TORCH_CHECK_VALUE(false, "paddle_ops has no operator '", name, "'");
}

std::string_view name_in_schema(const c10::OperatorHandle& handle) {
  const std::string_view qualified = handle.operator_name().name;
  return qualified.substr(qualified.rfind(':') + 1);
}

// Element by element, since Inductor's C++ wrapper passes a list that has neither list's type.
c10::SmallVector<c10::SymInt, 8> sizes_in(const c10::IValue& list) {
  c10::SmallVector<c10::SymInt, 8> sizes;
  for (const c10::IValue& size : list.toListRef()) sizes.push_back(size.toSymInt());
  return sizes;
}

}  // namespace paddle_ops
