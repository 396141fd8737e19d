// The last step of _inverse_product. The inputs are x, y and `regular`, and the result holds x y.
// Where `regular` is false and either factor is all zeros, the result becomes zero.
#pragma once

#include "math/linalg/batch_item.h"

namespace paddle_ops::linalg {

template <class A>
PADDLE_OPS_INLINE void zero_product(const BatchItem& item) {
  if (item.input<bool>(2)(0, 0)) return;
  const int64_t n = item.job.inputs[0].rows;
  const auto is_zero = [&](const MatrixView<A>& matrix) {
    for (int i = 0; i < n; ++i)
      for (int j = 0; j < n; ++j)
        if (magnitude(matrix(i, j)) != 0) return false;
    return true;
  };
  if (!is_zero(item.input<A>(0)) && !is_zero(item.input<A>(1))) return;
  for (int64_t e = 0; e < n * n; ++e) item.result<A>(0)[e] = A{};
}

}  // namespace paddle_ops::linalg
