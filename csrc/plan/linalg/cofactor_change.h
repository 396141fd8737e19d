// The BatchJob of _cofactor_change. Its inputs are x and y, and its result becomes the derivative
// of x's conjugate cofactors along y.
#pragma once

namespace paddle_ops::linalg {

// Up to this size, that derivative is written out as a polynomial. A larger problem has two more
// inputs, det(x) and the dense matrix g = inverse(x)^H, and its result must first hold -g y^H g.
constexpr int kLargestExpanded = 4;

}  // namespace paddle_ops::linalg
