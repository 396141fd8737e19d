// Matching up the axes of a contraction's three tensors.
#pragma once

#include <array>

#include "ops/contraction/contraction.h"

namespace paddle_ops {

// A dimension of each of x, y and the result; -1 where a tensor lacks the axis.
using Dims = std::array<int64_t, 3>;

// Calls visit(dims) for each axis of a contraction of tensors with these ranks. The result's axes
// come in its own order.
template <class Visit>
void for_each_axis(const Equation& equation, const Dims& ranks, Visit visit) {
  const std::string_view terms[] = {equation.x, equation.y, equation.out};
  Dims leading;
  for (int t = 0; t < 3; ++t) leading[t] = ranks[t] - terms[t].size();
  for (int64_t back = std::max({leading[0], leading[1], leading[2]}); back > 0; --back)
    visit(Dims{std::max<int64_t>(-1, leading[0] - back), std::max<int64_t>(-1, leading[1] - back),
               std::max<int64_t>(-1, leading[2] - back)});
  for (int owner = 2; owner >= 0; --owner) {
    for (const char letter : terms[owner]) {
      Dims dims{-1, -1, -1};
      bool seen = false;
      for (int t = 0; t < 3; ++t)
        for (size_t i = 0; i < terms[t].size(); ++i)
          if (terms[t][i] == letter) dims[t] = leading[t] + i, seen |= t > owner;
      if (!seen) visit(dims);
    }
  }
}

}  // namespace paddle_ops
