// The table of elementwise operators, and what their source files share.
#pragma once

#include <string>

#include "ops/autograd/derivative.h"
#include "ops/map/alignment.h"

namespace paddle_ops {

// Raises Python's ZeroDivisionError.
[[noreturn]] void throw_zero_division(const std::string& message);

namespace elementwise {

using derivative::Mask;

// An operator written with ATen's, on inputs of one dtype that broadcast as NumPy's do. These give
// the derivatives beyond the fused first one, and the operator itself where it is compiled or we
// have no kernels. An undefined tensor is zero.
struct Formulas {
  Tensors (*value)(const Tensors& inputs);
  // v times the last result's derivative by input i. Null if the results are not differentiable.
  at::Tensor (*slope)(int i, const Tensors& inputs, const at::Tensor& v);
  std::array<uint8_t, 3> reads;  // for each slope, a bit for each input that it depends on
  // The change of that derivative along tangents of the inputs. Null if there is none.
  at::Tensor (*curvature)(int i, const Tensors& inputs, const Tensors& tangents);
};

// A row of table.cpp. Its schema, checks, kernels and derivatives all follow from this.
struct Declaration {
  const char* name;
  std::vector<const char*> inputs;
  Formulas formulas;
  bool divides;         // so an integer y must not hold a zero
  bool is_one_aten_op;  // its formula is one ATen call, which may be faster for 8- and 16-bit
                        // integers

  // These come from the functor.
  int place;      // in the list of math/map/elementwise.h
  int kinds;      // of the dtypes that it takes
  int condition;  // the input that stays a bool, or -1
  int outputs;
  int gradient_inputs;  // that its Gradient functor takes; 0 without one
  bool is_predicate;    // its result is a bool

  // Paddle's operators are public, and the rest private.
  std::string schema_name() const {
    return std::string(name).rfind("elementwise_", 0) == 0 ? name : "_" + std::string(name);
  }
};

const std::vector<Declaration>& declarations();
const Declaration& declaration_named(std::string_view name);

// Checks the inputs' dtypes, and returns the one that they are promoted to.
at::ScalarType common_type(const Declaration& op, at::TensorList inputs);

// The inputs as the formulas take them: 16-bit floats are computed in float32.
Tensors for_formulas(const Declaration& op, at::TensorList inputs, at::ScalarType type);

// The results of the formulas, from aligned inputs.
Tensors evaluate(const Declaration& op, const Operands& inputs, c10::SymIntArrayRef shape,
                 at::ScalarType type);

// The place of the functor that serves these inputs, which may be a cheaper one than the
// operator's.
int functor_for(const Declaration& op, at::TensorList inputs, at::ScalarType type,
                Mask differentiated);

derivative::Rule rule_of(const Declaration& op);

// For Python's batching rules: each input's rank once aligned, and the dtype to give it.
std::vector<std::pair<int64_t, at::ScalarType>> prepare(const std::string& name,
                                                        const Tensors& inputs, int64_t axis);

}  // namespace elementwise
}  // namespace paddle_ops
