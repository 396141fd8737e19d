// dot, its gradient operators, and vecdot.
#include "ops/contraction/operator.h"
#include "ops/map/alignment.h"
#include "ops/runtime.h"

namespace paddle_ops::contraction::dot {
namespace {

using at::Tensor;
using c10::SymIntArrayRef;
using Optional = std::optional<Tensor>;

constexpr Bilinear kProduct{{"k", "k", ""}};

Shape<c10::SymInt> dot_shape(const char* op, SymIntArrayRef x, SymIntArrayRef y) {
  const auto operands = [&] { return c10::str(op, ": cannot multiply x ", x, " by y ", y, ": "); };
  TORCH_CHECK_VALUE(x.size() == y.size() && (x.size() == 1 || x.size() == 2), operands(),
                    "both need one axis, or both two; vecdot takes any");
  for (size_t d = 0; d < x.size(); ++d)
    TORCH_CHECK_VALUE(agree(x[d], y[d]), operands(), "they differ at axis ", d,
                      "; vecdot broadcasts");
  return {x.begin(), x.end() - 1};
}

const Operator kDot{{
    .schema = "dot(Tensor x, Tensor y) -> Tensor",
    .name = "dot",
    .product = [](int64_t, int64_t, Attributes) { return kProduct; },
    .shape = [](SymIntArrayRef x, SymIntArrayRef y, const Equation&,
                Attributes) { return dot_shape("dot", x, y); },
    .reference =
        [](const Tensor& x, const Tensor& y, Attributes) {
          return at_least_single(x).mul(at_least_single(y)).sum(-1).to(x.scalar_type());
        },
    .autocast = Autocast::float32,
}};

std::tuple<Optional, Optional> dot_grad(const Tensor& x, const Tensor& y, const Tensor& dout,
                                        std::array<bool, 2> mask) {
  const char* op = "dot_grad";
  product_type(op, x, y);
  return kProduct.grad(op, x, y, dot_shape(op, x.sym_sizes(), y.sym_sizes()), dout, mask);
}

const Composite kGrad{
    "dot_grad(Tensor x, Tensor y, Tensor dout, bool[2] mask=[True, True]) "
    "-> (Tensor? dx, Tensor? dy)",
    calls<dot_grad>};

std::tuple<Optional, Optional, Optional> dot_grad_grad(const Tensor& x, const Tensor& y,
                                                       const Tensor& dout, const Optional& ddx,
                                                       const Optional& ddy,
                                                       std::array<bool, 3> mask) {
  const char* op = "dot_grad_grad";
  product_type(op, x, y);
  const auto shape = dot_shape(op, x.sym_sizes(), y.sym_sizes());
  return kProduct.grad_grad(op, x, y, shape, dout, ddx, ddy, mask);
}

const Composite kGradGrad{
    "dot_grad_grad(Tensor x, Tensor y, Tensor dout, Tensor? ddx=None, Tensor? ddy=None, "
    "bool[3] mask=[True, True, True]) -> (Tensor? dx, Tensor? dy, Tensor? ddout)",
    calls<dot_grad_grad>};

Tensor vecdot(const Tensor& x, const Tensor& y, int64_t axis) {
  const char* op = "vecdot";
  const Operands operands{x, y};
  Shape<c10::SymInt> shape = Alignment(op, {"x", "y"}, operands, -1).shape();
  const int64_t rank = shape.size();
  TORCH_CHECK_VALUE(axis >= -rank && axis < rank, op, ": x ", x.sym_sizes(), " and y ",
                    y.sym_sizes(), " broadcast to ", c10::SymIntArrayRef(shape),
                    ", which has no axis ", axis);
  for (const auto& [name, operand] : {std::pair{"x", &x}, std::pair{"y", &y}})
    TORCH_CHECK_TYPE(
        kernel_dtype(operand->scalar_type()) || at::isIntegralType(operand->scalar_type(), true),
        op, ": ", name, " is ", dtype_name(operand->scalar_type()),
        ", which no operator of ours takes");
  // As in torch, a sum of integers is an int64.
  const at::ScalarType promoted = promoted_type(operands),
                       type = at::isIntegralType(promoted, true) ? at::kLong : promoted;
  const auto options = placed_operand(operands).options().dtype(type);
  const Tensor a = x.to(options), b = y.to(options);
  product_type(op, a, b);
  axis = (axis + rank) % rank;
  if (axis == rank - 1 && a.dim() && b.dim()) {
    shape.pop_back();
    return contract(a, b, {"k", "k", "", a.is_complex()}, shape);
  }
  shape[axis] = 1;
  return contract(a, b, {"", "", "", a.is_complex()}, shape).squeeze(axis);
}

const Composite kVecdot{"_vecdot(Tensor x, Tensor y, int axis=-1) -> Tensor", calls<vecdot>,
                        Autocast::lower_precision};

}  // namespace
}  // namespace paddle_ops::contraction::dot
