// matmul_v2, its gradient operators, and the products with a scale factor.
#include "ops/contraction/matmul.h"

#include <ATen/ops/baddbmm.h>
#include <ATen/ops/bmm_ops.h>
#include <ATen/ops/matmul_native.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/mv.h>

#include "ops/contraction/operator.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::contraction {

const Operator kMatmulV2{{
    .schema = "matmul_v2(Tensor x, Tensor y, bool trans_x=False, bool trans_y=False) -> Tensor",
    .name = "matmul_v2",
    .product =
        [](int64_t x_rank, int64_t y_rank, Attributes flags) {
          return Bilinear{matmul_equation(x_rank, y_rank, flags[0].toBool(), flags[1].toBool())};
        },
    .shape =
        [](c10::SymIntArrayRef x, c10::SymIntArrayRef y, const Equation&, Attributes flags) {
          return matmul_shape("matmul_v2", x, y, flags[0].toBool(), flags[1].toBool());
        },
    .reference =
        [](const at::Tensor& x, const at::Tensor& y, Attributes flags) {
          const at::Tensor left = flags[0].toBool() && x.dim() > 1 ? x.mT() : x;
          return left.matmul(flags[1].toBool() && y.dim() > 1 ? y.mT() : y).contiguous();
        },
    .autocast = Autocast::lower_precision,
    .stands_in_for = {reroute::above_autograd<reroute::matmul, at::native::matmul>("aten::matmul"),
                      reroute::below_autograd<reroute::bmm, at::_ops::bmm>(),
                      reroute::below_autograd<reroute::baddbmm, at::_ops::baddbmm>(),
                      reroute::below_autograd<reroute::mm, at::_ops::mm>(),
                      reroute::below_autograd<reroute::mv, at::_ops::mv>()},
}};

namespace matmul_composites {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

std::tuple<Optional, Optional> matmul_v2_grad(const Tensor& x, const Tensor& y, const Tensor& dout,
                                              bool trans_x, bool trans_y,
                                              std::array<bool, 2> mask) {
  const char* op = "matmul_v2_grad";
  product_type(op, x, y);
  const auto shape = matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y);
  return Bilinear{matmul_equation(x.dim(), y.dim(), trans_x, trans_y)}.grad(op, x, y, shape, dout,
                                                                            mask);
}

const Composite kGrad{
    "matmul_v2_grad(Tensor x, Tensor y, Tensor dout, bool trans_x=False, bool trans_y=False, "
    "bool[2] mask=[True, True]) -> (Tensor? dx, Tensor? dy)",
    calls<matmul_v2_grad>};

std::tuple<Optional, Optional, Optional> matmul_v2_grad_grad(
    const Tensor& x, const Tensor& y, const Tensor& dout, const Optional& ddx, const Optional& ddy,
    bool trans_x, bool trans_y, std::array<bool, 3> mask) {
  const char* op = "matmul_v2_grad_grad";
  product_type(op, x, y);
  const auto shape = matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y);
  return Bilinear{matmul_equation(x.dim(), y.dim(), trans_x, trans_y)}.grad_grad(
      op, x, y, shape, dout, ddx, ddy, mask);
}

const Composite kGradGrad{
    "matmul_v2_grad_grad(Tensor x, Tensor y, Tensor dout, Tensor? ddx=None, Tensor? ddy=None, "
    "bool trans_x=False, bool trans_y=False, bool[3] mask=[True, True, True]) "
    "-> (Tensor? dx, Tensor? dy, Tensor? ddout)",
    calls<matmul_v2_grad_grad>};

Tensor scaled_product(const char* op, const Tensor& x, const Tensor& y, bool trans_x, bool trans_y,
                      double alpha) {
  check_alpha(op, alpha, product_type(op, x, y));
  return contract(x, y, matmul_equation(x.dim(), y.dim(), trans_x, trans_y),
                  matmul_shape(op, x.sym_sizes(), y.sym_sizes(), trans_x, trans_y), alpha);
}

Tensor scaled_matmul_v2(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y,
                        double alpha) {
  return scaled_product("matmul_v2", x, y, trans_x, trans_y, alpha);
}

const Composite kScaled{
    "_scaled_matmul_v2(Tensor x, Tensor y, bool trans_x, bool trans_y, float alpha) -> Tensor",
    calls<scaled_matmul_v2>, Autocast::lower_precision};

// Paddle 1.x's matmul. A vector x is a row, and a vector y a column, before the flags apply, and
// the result has at least one axis.
Tensor matmul(const Tensor& x, const Tensor& y, bool trans_x, bool trans_y, double alpha) {
  product_type("matmul", x, y);
  const bool x_turns = x.dim() == 1 && trans_x, y_turns = y.dim() == 1 && trans_y;
  Tensor out = scaled_product("matmul", x_turns ? x.unsqueeze(0) : x, y_turns ? y.unsqueeze(1) : y,
                              trans_x, trans_y, alpha);
  if (x_turns && is_one(x.sym_size(0))) out = out.squeeze(y.dim() > 1 || y_turns ? -2 : -1);
  if (y_turns && is_one(y.sym_size(0))) out = out.squeeze(-1);
  return out.dim() ? out : out.unsqueeze(0);
}

const Composite kLegacy{
    "matmul(Tensor x, Tensor y, bool transpose_x=False, bool transpose_y=False, float alpha=1.0) "
    "-> Tensor",
    calls<matmul>, Autocast::lower_precision};

}  // namespace
}  // namespace matmul_composites
}  // namespace paddle_ops::contraction
