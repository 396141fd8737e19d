// matmul_v2, its gradient operators, and the products with a scale factor.
#include "ops/contraction/matmul.h"

#include <ATen/ops/empty.h>

#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

constexpr const char* kOp = "matmul_v2";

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
