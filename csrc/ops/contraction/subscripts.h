// An einsum equation such as "...ij,jk", checked against its operands' shapes.
#pragma once

#include "ops/checks.h"
#include "plan/contraction/order.h"

namespace paddle_ops::contraction {

// Every axis has a letter here: those under an ellipsis get ones that the equation does not use.
struct Subscripts {
  // A bad equation raises a ValueError that points into it.
  Subscripts(std::string_view equation, at::TensorList operands);

  std::vector<std::string> inputs;  // a letter may repeat within one, for a diagonal
  std::string output;
  // The output's letters and then the summed ones, in torch's order. `Labels` counts along these.
  std::string letters;
  Shape<c10::SymInt> lengths;
  std::vector<Labels> varying;  // for each operand, its axes that are not broadcast

  Labels label(char letter) const { return Labels{1} << letters.find(letter); }
  Network network() const { return {varying, (Labels{1} << output.size()) - 1}; }
  // An axis outside `kept` gets size 1.
  Shape<c10::SymInt> shape(std::string_view axes, Labels kept = ~Labels{}) const;
};

// A tensor, and a different letter for each of its axes.
struct Term {
  at::Tensor tensor;
  std::string axes;
};

// A view of an operand along whose axes no letter repeats.
Term with_diagonals(const at::Tensor& operand, std::string_view axes);
// The summed axes stay, with size 1.
Term summed_along(const Subscripts& subscripts, Term term, Labels summed);

// The permutation that puts axes in another order.
Shape<int64_t> permutation(std::string_view from, std::string_view to);

}  // namespace paddle_ops::contraction
