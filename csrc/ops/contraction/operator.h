// An operator that is one contraction of its two tensors. Its checks, kernel, meta kernel and
// derivatives all follow from its equation and the shape of its result.
#pragma once

#include "ops/checks.h"
#include "ops/contraction/bilinear.h"
#include "ops/registry/operator.h"

namespace paddle_ops::contraction {

struct Declaration {
  const char* schema;  // x, y, and then any attributes
  const char* name;    // in errors and in `explain`
  Bilinear (*product)(int64_t x_rank, int64_t y_rank, Attributes);
  // Checks the operands' shapes, and gives the result's.
  Shape<c10::SymInt> (*shape)(c10::SymIntArrayRef x, c10::SymIntArrayRef y, const Equation&,
                              Attributes);
  // With ATen's operators, on operands of the result's dtype.
  at::Tensor (*reference)(const at::Tensor& x, const at::Tensor& y, Attributes);
  Autocast autocast = Autocast::none;
  std::vector<StandIn> stands_in_for = {};
};

class Operator final : public paddle_ops::Operator {
 public:
  explicit Operator(Declaration declared);

  Tensors run(Arguments) const override;
  Tensors meta(Arguments) const override;
  Tensors reference(Arguments) const override;

  // What a call computes. Its equation may point into the attributes.
  struct Product : Bilinear {
    Shape<c10::SymInt> shape;
  };
  Product describe(c10::SymIntArrayRef x, c10::SymIntArrayRef y, Attributes) const;

 private:
  struct Checked {
    Product product;
    at::ScalarType type;  // of the result
  };
  Checked check(Arguments) const;

  Declaration declared_;
};

extern const Operator kMatmulV2;

}  // namespace paddle_ops::contraction
