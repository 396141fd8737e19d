// dot, its gradient operators, and vecdot.
#include "ops/contraction/contraction.h"
#include "ops/map/alignment.h"
#include "ops/registry/registration.h"
#include "ops/runtime.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

constexpr const char* kOp = "dot";
const Bilinear kDot{{"k", "k", ""}};

// Checks x and y, and returns the result's shape.
template <class Int>
c10::ArrayRef<Int> dot_shape(const char* op, const Tensor& x, const Tensor& y) {
  product_type(op, x, y);
  const auto a = shape_of<Int>(x), b = shape_of<Int>(y);
  const auto operands = [&] { return c10::str(op, ": cannot multiply x ", a, " by y ", b, ": "); };
  TORCH_CHECK_VALUE(a.size() == b.size() && (a.size() == 1 || a.size() == 2), operands(),
                    "both need one axis, or both two; vecdot takes any");
  for (size_t d = 0; d < a.size(); ++d)
    TORCH_CHECK_VALUE(agree(a[d], b[d]), operands(), "they differ at axis ", d,
                      "; vecdot broadcasts");
  return a.slice(0, a.size() - 1);
}

Tensor dot(const Tensor& x, const Tensor& y) {
  const auto shape = dot_shape<int64_t>(kOp, x, y);
  return compute_contraction(kOp, x, y, kDot.equation, shape, product_type(kOp, x, y));
}

Tensor dot_meta(const Tensor& x, const Tensor& y) {
  const auto shape = dot_shape<c10::SymInt>(kOp, x, y);
  return at::empty_symint(shape, x.options().dtype(product_type(kOp, x, y)));
}

Bilinear bilinear_of(const derivative::Call&) { return kDot; }

std::tuple<Optional, Optional> dot_grad(const Tensor& x, const Tensor& y, const Tensor& dout,
                                        std::array<bool, 2> mask) {
  const char* op = "dot_grad";
  return kDot.grad(op, x, y, dot_shape<c10::SymInt>(op, x, y), dout, mask);
}

std::tuple<Optional, Optional, Optional> dot_grad_grad(const Tensor& x, const Tensor& y,
                                                       const Tensor& dout, const Optional& ddx,
                                                       const Optional& ddy,
                                                       std::array<bool, 3> mask) {
  const char* op = "dot_grad_grad";
  return kDot.grad_grad(op, x, y, dot_shape<c10::SymInt>(op, x, y), dout, ddx, ddy, mask);
}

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

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "dot(Tensor x, Tensor y) -> Tensor");
  define(library,
         "dot_grad(Tensor x, Tensor y, Tensor dout, bool[2] mask=[True, True]) -> (Tensor? dx, "
         "Tensor? dy)");
  define(library,
         "dot_grad_grad(Tensor x, Tensor y, Tensor dout, Tensor? ddx=None, Tensor? ddy=None, "
         "bool[3] mask=[True, True, True]) -> (Tensor? dx, Tensor? dy, Tensor? ddout)");
  define(library, "_vecdot(Tensor x, Tensor y, int axis=-1) -> Tensor");
  register_primitive<dot, dot_meta>(library, "dot", Bilinear::rule<bilinear_of>());
  accept_lazy_views(library, "dot");
  register_composite<dot_grad>(library, "dot_grad");
  register_composite<dot_grad_grad>(library, "dot_grad_grad");
  register_composite<vecdot>(library, "_vecdot");
}

}  // namespace paddle_ops
