// The shapes of a matrix product, as torch.matmul and matmul_v2 both define it.
#pragma once

#include "ops/checks.h"
#include "ops/contraction/contraction.h"

namespace paddle_ops {

// A flag is ignored on a vector, whose missing axis the result lacks too.
inline Equation matmul_equation(int64_t x_rank, int64_t y_rank, bool trans_x, bool trans_y) {
  using namespace std::string_view_literals;
  return {x_rank == 1 ? "k"sv
          : trans_x   ? "km"sv
                      : "mk"sv,
          y_rank == 1 ? "k"sv
          : trans_y   ? "nk"sv
                      : "kn"sv,
          "mn"sv.substr(x_rank == 1, (x_rank > 1) + (y_rank > 1))};
}

template <class Int>
Shape<Int> matmul_shape(const char* op, c10::ArrayRef<Int> x, c10::ArrayRef<Int> y, bool trans_x,
                        bool trans_y) {
  const int64_t x_rank = x.size(), y_rank = y.size();
  const auto operands = [&] {
    return c10::str(op, ": cannot multiply x ", x, trans_x && x_rank > 1 ? " (transposed)" : "",
                    " by y ", y, trans_y && y_rank > 1 ? " (transposed)" : "", ": ");
  };
  TORCH_CHECK_VALUE(x_rank && y_rank, operands(), x_rank ? "y" : "x", " needs at least one axis");
  const int64_t x_k = x_rank - 1 - (x_rank > 1 && trans_x),
                y_k = y_rank - 1 - (y_rank > 1 && !trans_y);
  TORCH_CHECK_VALUE(agree(x[x_k], y[y_k]), operands(), "the summed axes differ: axis ", x_k,
                    " of x has size ", x[x_k], " and axis ", y_k, " of y has size ", y[y_k]);
  Shape<Int> shape;
  for (int64_t back = std::max(x_rank, y_rank); back > 2; --back) {
    const int64_t i = x_rank - back, j = y_rank - back;
    const std::optional<Int> size = i < 0 ? y[j] : j < 0 ? x[i] : broadcast(x[i], y[j]);
    TORCH_CHECK_VALUE(size, operands(), "the batch axes do not broadcast: axis ", i,
                      " of x has size ", x[i], " and axis ", j, " of y has size ", y[j]);
    shape.push_back(*size);
  }
  if (x_rank > 1) shape.push_back(x[x_rank - 2 + trans_x]);
  if (y_rank > 1) shape.push_back(y[y_rank - 1 - trans_y]);
  return shape;
}

}  // namespace paddle_ops
