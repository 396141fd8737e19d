// Derivatives of any order, in reverse and forward mode, for every operator that has a Rule.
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

namespace paddle_ops {

using Tensors = std::vector<at::Tensor>;
using Attributes = c10::ArrayRef<c10::IValue>;  // a call's arguments that are not tensors

}  // namespace paddle_ops

namespace paddle_ops::derivative {

using Mask = std::bitset<8>;  // one bit for each input, or for each output

// What a gradient must look like. It is known even if the input itself was not saved.
struct Spec {
  c10::SmallVector<c10::SymInt, 5> shape;
  at::ScalarType type;
  bool is_transposed = false;  // its matrices are column-major, as `weight.T` is

  static Spec of(const at::Tensor& tensor) {
    return {{tensor.sym_sizes().begin(), tensor.sym_sizes().end()}, tensor.scalar_type()};
  }
};

// One call of the operator. A vjp may read only the tensors that its rule asked to save.
struct Call {
  Tensors inputs, outputs;
  Attributes attributes;
  c10::ArrayRef<Spec> specs;  // of the inputs; in a vjp only

  int64_t rank(int input) const {
    return specs.empty() ? inputs[input].dim() : specs[input].shape.size();
  }
};

struct Saved {
  Mask inputs, outputs;
};

// `save` names the tensors that the vjp will read, `vjp` takes the outputs' gradients to the
// inputs', and `jvp` takes the inputs' tangents to the outputs'.
//
// Both call dispatched, out-of-place operators only, so that they can in turn be differentiated,
// batched and traced. An undefined gradient or tangent is zero, coming in or going out; at least
// one that comes in is defined.
struct Rule {
  std::function<Saved(Mask wanted)> save;
  std::function<Tensors(const Call&, const Tensors& grads, Mask wanted)> vjp;
  std::function<Tensors(const Call&, const Tensors& tangents)> jvp;
};

// For an operator whose derivatives need more than its own kernel computes, as det's need the
// cofactors. Where a derivative is wanted, this gives the results through other operators. If it
// gives none, the operator's Rule serves after all.
using Detour = Tensors (*)(const c10::OperatorHandle&, c10::ArrayRef<c10::IValue> arguments);

// The operator's kernel for the dispatcher's Autograd key.
torch::CppFunction kernel(Rule rule, Detour detour = nullptr);

// For a caller that stands in for an ATen operator: runs `compute` below autograd, and gives its
// results the derivatives of a rule, which must outlive them. `op` names their node. `transposed`
// says which inputs get column-major gradients; without it, those that are column-major do.
Tensors differentiate(const c10::OperatorHandle& op, const Rule& rule, Call call,
                      c10::function_ref<Tensors()> compute, std::optional<Mask> transposed = {});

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

// Zeros in place of an undefined gradient.
inline at::Tensor or_zeros(const at::Tensor& grad, const at::Tensor& like) {
  return grad.defined() ? grad : like.new_zeros({}).expand_symint(like.sym_sizes());
}

// A sum in which either term may be undefined.
inline at::Tensor plus(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) return a.add(b);
  return a.defined() ? a : b;
}

}  // namespace paddle_ops::derivative
