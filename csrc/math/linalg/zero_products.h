// The last step of _inverse_product. The inputs are x, y and `regular`, and the result holds x y.
// Where `regular` is false and either factor is all zeros, the result becomes zero.
#pragma once

#include "math/linalg/batch_item.h"

namespace paddle_ops::linalg {

template <class A>
PADDLE_OPS_INLINE void zero_product(const BatchItem& item) {
  if (item.input<bool>(2)(0, 0)) return;
  const auto is_zero = [&](int input) {
    const MatrixView<A> matrix = item.input<A>(input);
    for (int64_t i = 0; i < item.job.inputs[input].rows; ++i)
      for (int64_t j = 0; j < item.job.inputs[input].columns; ++j)
        if (magnitude(matrix(i, j)) != 0) return false;
    return true;
  };
  if (!is_zero(0) && !is_zero(1)) return;
  const auto& result = item.job.results[0];
  for (int64_t e = 0; e < result.rows * result.columns; ++e) item.result<A>(0)[e] = A{};
}

}  // namespace paddle_ops::linalg
