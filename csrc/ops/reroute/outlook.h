// Whether a contraction of ours would beat torch's way to the same result.
#pragma once

#include "ops/contraction/einsum.h"
#include "ops/reroute/reroute.h"

namespace paddle_ops::reroute {

// Where a call would run.
struct Setting {
  c10::Device device;
  // A call under torch.func passes through our rules in Python, and so needs more work.
  bool is_transformed = false;
  // In compiled code the rival is Inductor. A batch with a dynamic size may be of any size.
  bool is_compiled = false, is_dynamic = false;
  bool is_trained = false;
  bool may_write_loop = false;  // the call can be rewritten as a product and a sum

  static Setting of(at::TensorList operands);
};

// Operands that our contractions take, and for which torch would not raise or convert.
bool are_factors(at::TensorList operands, c10::Device device);

// What torch would do.
enum class Rival {
  blas,
  expansion,  // copy a broadcast operand, and then call BLAS
  multiply,   // store every product, and then add them up if there is a sum
};

// Here and below the operands may be meta tensors, since only their dtype and layout count.
Reason decline_contraction(const at::Tensor& x, const at::Tensor& y, const Equation& equation,
                           at::IntArrayRef shape, Rival rival, Setting setting);

// For torch.matmul, torch.bmm and the like. `shape` gets the result's, if the arguments are right.
Reason decline_matmul(const at::Tensor& x, const at::Tensor& y, Setting setting,
                      Shape<int64_t>& shape);
// Whether torch.matmul would expand an operand.
bool expands(const at::Tensor& x, const at::Tensor& y);
// Whether at most one of the product's three sides is long.
bool is_thin(const at::Tensor& x, const at::Tensor& y, c10::Device device);

// An einsum is taken if any of its steps gains.
Reason decline_einsum(const contraction::Subscripts& subscripts,
                      const contraction::Network& network, at::TensorList operands,
                      Setting setting);

}  // namespace paddle_ops::reroute
