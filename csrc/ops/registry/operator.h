// What every operator is to the dispatcher and to Python's rules.
//
// Each primitive has a subclass, which is made from a Declaration of its own kind. Constructing one
// registers the operator: its schema, kernel, meta kernel, derivatives and autocast policy. The
// rules in torch_paddle_ops/_rules then find it in all_operators().
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "ops/autograd/derivative.h"
#include "ops/registry/autocast.h"

namespace paddle_ops {

// A call's arguments, in the order of the schema: the tensors first.
using Arguments = c10::ArrayRef<c10::IValue>;

// An ATen operator whose calls `accelerate` may send to us. ops/reroute/hooks.h makes these.
struct StandIn {
  const char* aten_name;
  void (*install)(const char* aten_name);
  // Whether it has a twin for compiled graphs, and whether that makes the host wait for a GPU.
  enum class Twin { none, plain, waiting } twin = Twin::none;
};

class Operator {
 public:
  struct Traits {
    std::string schema;
    const char* name;  // in errors and in `explain`
    const char* form;  // which of Python's batching and sharding rules it takes
    derivative::Rule rule;
    derivative::Detour detour = nullptr;
    Autocast autocast = Autocast::none;
    bool reads_lazy_views = false;  // conjugate and negative views reach it without a copy
    std::vector<StandIn> stands_in_for = {};
  };

  Operator(const Operator&) = delete;

  // Each of these checks the arguments first, and so gives the same errors.
  virtual Tensors run(Arguments) const = 0;        // on real tensors, below autograd
  virtual Tensors meta(Arguments) const = 0;       // uninitialised results, for tracing
  virtual Tensors reference(Arguments) const = 0;  // with ATen's operators, for lowering
  virtual Tensors for_onnx(Arguments arguments) const { return reference(arguments); }

  // Calls the operator through the dispatcher. Every argument must be given.
  template <class... Values>
  Tensors operator()(const Values&... values) const {
    return tensors_in(call_boxed(values...));
  }

  // The same, with the results left on the dispatcher's stack, which saves an allocation.
  template <class... Values>
  c10::Stack call_boxed(const Values&... values) const {
    c10::Stack stack;
    stack.reserve(sizeof...(values));
    (stack.emplace_back(values), ...);
    handle_.callBoxed(stack);
    return stack;
  }

  const Traits& traits() const { return traits_; }
  const c10::OperatorHandle& handle() const { return handle_; }

 protected:
  explicit Operator(Traits traits);
  ~Operator() = default;

 private:
  static Tensors tensors_in(c10::Stack stack);

  Traits traits_;
  c10::OperatorHandle handle_;
};

// An operator that only calls other operators, and so has their derivatives, batching, sharding and
// lowering:  const Composite kNorm{"_norm(Tensor x) -> Tensor", calls<norm>};
struct Composite {
  Composite(const char* schema, torch::CppFunction (*function)(),
            Autocast autocast = Autocast::none);
};

template <auto function>
torch::CppFunction calls() {
  return torch::CppFunction(TORCH_FN(function));
}

// Names here are as in the schemas, such as "_det".
const std::vector<const Operator*>& all_operators();
const std::vector<std::string>& composite_names();
const Operator& find_operator(std::string_view name);
std::string_view name_in_schema(const c10::OperatorHandle& handle);

// The numbers of a SymInt[] argument.
c10::SmallVector<c10::SymInt, 8> sizes_in(const c10::IValue& list);

}  // namespace paddle_ops
