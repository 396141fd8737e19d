// The equation of a contraction, such as "mk,kn->mn". This is its only parser: Python asks it too.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace paddle_ops {

// Names the last axes of x, y and the result, one letter each: {"mk", "kn", "mn"} is a matrix
// product. The axes before those line up from the right. Along any axis, an operand that lacks it
// or has size 1 is broadcast, and a result that lacks it or has size 1 is summed.
struct Equation {
  std::string_view x, y, out;
  bool conjugate_x = false, conjugate_y = false;

  static Equation parse(std::string_view text);  // "mk,kn*->mn" conjugates y
  std::string text() const;

  // A letter for every axis of x, y and the result, given their ranks.
  std::array<std::string, 3> name_axes(const std::array<int64_t, 3>& ranks) const;
};

}  // namespace paddle_ops
