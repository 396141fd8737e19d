// matmul_v2, its gradient operators, and the products with a scale factor.
#include <ATen/ops/empty.h>

#include "ops/checks.h"
#include "ops/contraction.h"
#include "ops/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

constexpr const char* kOp = "matmul_v2";

// A flag is ignored on a vector, whose missing axis the result lacks too.
Equation matmul_equation(int64_t x_rank, int64_t y_rank, bool trans_x, bool trans_y) {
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

Tensor matmul_v2(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y) {
  const at::ScalarType type = product_type(kOp, x, y);
  const auto shape = matmul_shape(kOp, x.sizes(), y.sizes(), trans_x, trans_y);
  return compute_contraction(kOp, x, y, matmul_equation(x.dim(), y.dim(), trans_x, trans_y), shape,
                             type);
}

Tensor matmul_v2_meta(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y) {
  const at::ScalarType type = product_type(kOp, x, y);
  return at::empty_symint(matmul_shape(kOp, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y),
                          x.options().dtype(type));
}

Bilinear bilinear_of(const derivative::Call& call) {
  return {matmul_equation(call.rank(0), call.rank(1), call.attributes[0].toBool(),
                          call.attributes[1].toBool())};
}

std::tuple<Optional, Optional> matmul_v2_grad(const Tensor& x, const Tensor& y, const Tensor& dout,
                                              bool trans_x, bool trans_y,
                                              std::array<bool, 2> mask) {
  const char* op = "matmul_v2_grad";
  product_type(op, x, y);
  const auto shape = matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y);
  return Bilinear{matmul_equation(x.dim(), y.dim(), trans_x, trans_y)}.grad(op, x, y, shape, dout,
                                                                            mask);
}

std::tuple<Optional, Optional, Optional> matmul_v2_grad_grad(
    const Tensor& x, const Tensor& y, const Tensor& dout, const Optional& ddx, const Optional& ddy,
    bool trans_x, bool trans_y, std::array<bool, 3> mask) {
  const char* op = "matmul_v2_grad_grad";
  product_type(op, x, y);
  const auto shape = matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y);
  return Bilinear{matmul_equation(x.dim(), y.dim(), trans_x, trans_y)}.grad_grad(
      op, x, y, shape, dout, ddx, ddy, mask);
}

Tensor scaled_product(const char* op, const Tensor& x, const Tensor& y, bool trans_x, bool trans_y,
                      double alpha) {
  check_alpha(op, alpha, product_type(op, x, y));
  return contract(x, y, matmul_equation(x.dim(), y.dim(), trans_x, trans_y),
                  matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y), alpha);
}

Tensor scaled_matmul_v2(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y,
                        double alpha) {
  return scaled_product(kOp, x, y, trans_x, trans_y, alpha);
}

// The older operator makes x a row and y a column before the flags apply, and keeps one axis.
Tensor matmul(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y, double alpha) {
  product_type("matmul", x, y);
  const bool x_turns = x.dim() == 1 && trans_x, y_turns = y.dim() == 1 && trans_y;
  Tensor out = scaled_product("matmul", x_turns ? x.unsqueeze(0) : x, y_turns ? y.unsqueeze(1) : y,
                              trans_x, trans_y, alpha);
  if (x_turns && is_one(x.sym_size(0))) out = out.squeeze(y.dim() > 1 || y_turns ? -2 : -1);
  if (y_turns && is_one(y.sym_size(0))) out = out.squeeze(-1);
  return out.dim() ? out : out.unsqueeze(0);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library,
         "matmul_v2(Tensor x, Tensor y, bool trans_x=False, bool trans_y=False) -> Tensor");
  define(library,
         "matmul_v2_grad(Tensor x, Tensor y, Tensor dout, bool trans_x=False, bool trans_y=False, "
         "bool[2] mask=[True, True]) -> (Tensor? dx, Tensor? dy)");
  define(library,
         "matmul_v2_grad_grad(Tensor x, Tensor y, Tensor dout, Tensor? ddx=None, Tensor? ddy=None, "
         "bool trans_x=False, bool trans_y=False, bool[3] mask=[True, True, True]) "
         "-> (Tensor? dx, Tensor? dy, Tensor? ddout)");
  define(library,
         "matmul(Tensor x, Tensor y, bool transpose_x=False, bool transpose_y=False, float "
         "alpha=1.0) -> Tensor");
  define(
      library,
      "_scaled_matmul_v2(Tensor x, Tensor y, bool trans_x, bool trans_y, float alpha) -> Tensor");
  register_composite<matmul>(library, "matmul");
  register_composite<scaled_matmul_v2>(library, "_scaled_matmul_v2");
  register_primitive<matmul_v2, matmul_v2_meta>(library, "matmul_v2",
                                                Bilinear::rule<bilinear_of>());
  accept_lazy_views(library, "matmul_v2");
  register_composite<matmul_v2_grad>(library, "matmul_v2_grad");
  register_composite<matmul_v2_grad_grad>(library, "matmul_v2_grad_grad");
}

}  // namespace paddle_ops
