// An operator on batches of small matrices. Its checks, broadcasting, meta kernel, batching and
// sharding all follow from its Signature.
#pragma once

#include "ops/linalg/signature.h"
#include "ops/registry/operator.h"

namespace paddle_ops::linalg {

// A checked call, whose inputs are expanded to one batch.
struct Problem {
  const char* op;
  const Signature& signature;
  Signature::Sizes sizes;
  Inputs inputs;
  Attributes attributes;

  Tensors new_results() const { return signature.new_results(inputs[0], sizes); }
};

struct Declaration {
  using Function = Tensors (*)(const Problem&);

  const char* schema;
  const char* name;       // in errors and in `explain`
  const char* signature;  // see signature.h
  Dtypes dtypes;
  Autocast autocast = Autocast::none;
  // Checks the attributes, and adds the size of any axis that only results have.
  void (*complete)(Signature::Sizes&, Attributes) = nullptr;

  // Every result of these three must be a new, contiguous tensor.
  Function reference;             // with ATen's operators, which can be traced
  Function kernel = nullptr;      // gives no tensors to leave the call to the reference
  Function for_onnx = nullptr;    // without one, an ONNX export is refused
  bool reads_lazy_views = false;  // the kernel heeds is_conj() and is_neg(), so neither is resolved

  // A vjp may give an input's gradient the whole batch: autograd sums it to the input's shape.
  derivative::Rule rule = {};
  derivative::Detour detour = nullptr;

  std::vector<StandIn> stands_in_for = {};
};

class Operator final : public paddle_ops::Operator {
 public:
  explicit Operator(Declaration declared);

  Tensors run(Arguments) const override;
  Tensors meta(Arguments) const override;
  Tensors reference(Arguments) const override;
  Tensors for_onnx(Arguments) const override;

  const Signature& signature() const { return signature_; }
  Problem pose(Arguments) const;

 private:
  Declaration declared_;
  Signature signature_;
};

// A detour for an operator that takes 16-bit floats, so that its rule sees float32.
Tensors in_float32(const c10::OperatorHandle& op, Arguments arguments);

// A detour for a gradient kernel, whose reference is made of operators with derivatives.
Tensors by_reference(const c10::OperatorHandle& op, Arguments arguments);

// A `complete` that gives the axis k the size of n if the last attribute is true, and otherwise 0.
void add_columns_if_asked(Signature::Sizes& sizes, Attributes attributes);

// For a detour that calls another operator: bad arguments must still get the errors of its own.
void check_as(const c10::OperatorHandle& op, Arguments arguments);

inline bool has_empty_matrices(const at::Tensor& x) {
  return TORCH_GUARD_OR_FALSE(x.sym_size(-1).sym_eq(0).sym_or(x.sym_size(-2).sym_eq(0)));
}
inline bool is_wide(const at::Tensor& x) { return x.sym_size(-1) > x.sym_size(-2); }
inline bool is_tall(const at::Tensor& x) { return x.sym_size(-2) > x.sym_size(-1); }

}  // namespace paddle_ops::linalg
