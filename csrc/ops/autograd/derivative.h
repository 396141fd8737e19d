// Derivatives of any order, in reverse and forward mode, for every operator that has a Rule:
//
//   TORCH_LIBRARY_IMPL(paddle_ops, Autograd, m) { m.impl("op", derivative::kernel(rule)); }
//
// Torch's own helpers for custom operators either fail under torch.func or give zero tangents.
// The schema must put its Tensor arguments (the inputs) before the others (the attributes),
// return only tensors, and neither mutate nor alias.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/real.h>
#include <c10/util/FunctionRef.h>
#include <torch/library.h>

#include <bitset>
#include <functional>
#include <vector>

namespace paddle_ops::derivative {

using Tensors = std::vector<at::Tensor>;
using Mask = std::bitset<8>;  // one bit for each input, or for each output

// What a gradient must look like. It is known even if the input itself was not saved.
struct Spec {
  c10::SmallVector<c10::SymInt, 5> shape;
  at::ScalarType type;
  bool is_transposed = false;  // its matrices lie by columns, as `weight.T` does

  static Spec of(const at::Tensor& tensor) {
    return {{tensor.sym_sizes().begin(), tensor.sym_sizes().end()}, tensor.scalar_type()};
  }
};

// One call of the operator. A vjp may read only the tensors that its rule asked to save.
struct Call {
  Tensors inputs, outputs;
  c10::ArrayRef<c10::IValue> attributes;
  c10::ArrayRef<Spec> specs;  // of the inputs; in a vjp only

  int64_t rank(int input) const {
    return specs.empty() ? inputs[input].dim() : specs[input].shape.size();
  }
};

struct Saved {
  Mask inputs, outputs;
};

// Formulas call dispatched, out-of-place operators only, so that they can in turn be
// differentiated, batched and traced. An undefined gradient or tangent is zero, coming in or
// going out; at least one that comes in is defined.
struct Rule {
  std::function<Saved(Mask wanted)> save;
  std::function<Tensors(const Call&, const Tensors& grads, Mask wanted)> vjp;
  std::function<Tensors(const Call&, const Tensors& tangents)> jvp;
};

torch::CppFunction kernel(Rule rule);

// For a caller that stands in for an operator: runs `compute` below autograd, and gives its results
// the derivatives of a rule, which must outlive them. `op` names their node. `transposed` says
// which inputs' gradients are to lie by columns, in place of those of transposed matrices.
Tensors differentiate(const c10::OperatorHandle& op, const Rule& rule, Call call,
                      c10::function_ref<Tensors()> compute, std::optional<Mask> transposed = {});

// For an operator of one tensor whose derivatives need more than its own kernel computes: where
// one is wanted, `differentiable` gives the results instead.
torch::CppFunction kernel(Tensors (*differentiable)(const at::Tensor&));

// torch.func wraps a tensor again for each nested jvp, so no other level is ever seen.
constexpr uint64_t kForwardLevel = 0;

inline bool is_recorded(const at::Tensor& input) {
  return input.requires_grad() && at::GradMode::is_enabled();
}

inline bool has_tangent(const at::Tensor& input) {
  return input.defined() && input._fw_grad(kForwardLevel).defined();
}

inline void set_tangents(const Tensors& outputs, const Tensors& tangents) {
  for (size_t i = 0; i < tangents.size(); ++i)
    if (tangents[i].defined()) outputs[i]._set_fw_grad(tangents[i], kForwardLevel, false);
}

// A real operand of a complex result has a real gradient.
inline at::Tensor as_gradient_of(at::ScalarType type, const at::Tensor& grad) {
  if (!grad.defined() || !grad.is_complex() || at::isComplexType(type)) return grad;
  return at::real(grad).clone(at::MemoryFormat::Contiguous);
}

// A sum in which either term may be undefined.
inline at::Tensor plus(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) return a.add(b);
  return a.defined() ? a : b;
}

}  // namespace paddle_ops::derivative
