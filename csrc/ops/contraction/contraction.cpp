// The schema, checks and derivatives of the contraction primitive.
#include "ops/contraction/contraction.h"

#include <ATen/ops/empty.h>

#include "ops/checks.h"
#include "ops/contraction/axes.h"
#include "ops/kernels.h"
#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using derivative::Mask;
using derivative::Spec;
using derivative::Tensors;

constexpr const char* kOp = "contract";

template <class Int>
void check_shapes(const Tensor& x, const Tensor& y, const Equation& equation,
                  c10::ArrayRef<Int> shape) {
  const std::array<c10::ArrayRef<Int>, 3> shapes{shape_of<Int>(x), shape_of<Int>(y), shape};
  bool fits = shapes[0].size() >= equation.x.size() && shapes[1].size() >= equation.y.size() &&
              shape.size() >= equation.out.size();
  if (fits)
    for_each_axis(equation, {x.dim(), y.dim(), int64_t(shape.size())}, [&](const Dims& dims) {
      std::optional<Int> size = Int(1);
      for (int t = 0; t < 3 && size; ++t)
        if (dims[t] >= 0) size = broadcast(*size, shapes[t][dims[t]]);
      fits &= size.has_value();
    });
  TORCH_CHECK_VALUE(fits, kOp, ": x ", shapes[0], ", y ", shapes[1], " and size ", shape,
                    " do not fit the equation ", equation.text());
}

// Inductor's C++ wrapper passes sizes in a list that only a kernel of SymInts can read.
Tensor contract_kernel(const Tensor& x, const Tensor& y, std::string_view text,
                       c10::SymIntArrayRef size, double alpha) {
  const at::IntArrayRef shape = C10_AS_INTARRAYREF_SLOW(size);
  const Equation equation = Equation::parse(text);
  const at::ScalarType type = product_type(kOp, x, y);
  check_alpha(kOp, alpha, type);
  check_shapes(x, y, equation, shape);
  return compute_contraction(kOp, x, y, equation, shape, type, alpha);
}

Tensor contract_meta(const Tensor& x, const Tensor& y, std::string_view text,
                     c10::SymIntArrayRef shape, double) {
  const at::ScalarType type = product_type(kOp, x, y);
  check_shapes(x, y, Equation::parse(text), shape);
  return at::empty_symint(shape, x.options().dtype(type));
}

Bilinear bilinear_of(const derivative::Call& call) {
  return {Equation::parse(call.attributes[0].toStringView()), call.attributes[2].toDouble()};
}

// A transposed matrix gets a transposed gradient, as from torch.mm. Otherwise adding it to the
// weight's own would take longer than the product.
Tensor contract_like(const Spec& spec, const Tensor& x, const Tensor& y, Equation equation,
                     double alpha) {
  if (!spec.is_transposed || equation.out.size() != 2)
    return contract(x, y, equation, spec.shape, alpha);
  const std::string exchanged{equation.out[1], equation.out[0]};
  equation.out = exchanged;
  auto shape = spec.shape;
  std::swap(shape.end()[-2], shape.end()[-1]);
  const Tensor grad = contract(x, y, equation, shape, alpha);
  return grad.defined() ? grad.mT() : grad;
}

}  // namespace

Equation Equation::parse(std::string_view text) {
  const size_t comma = text.find(','), arrow = text.find("->");
  TORCH_CHECK_VALUE(comma < arrow && arrow != text.npos, kOp,
                    ": equation must look like 'mk,kn->mn', not '", text, "'");
  Equation equation{text.substr(0, comma), text.substr(comma + 1, arrow - comma - 1),
                    text.substr(arrow + 2)};
  const auto take_star = [](std::string_view& term) {
    const bool starred = !term.empty() && term.back() == '*';
    term.remove_suffix(starred);
    return starred;
  };
  equation.conjugate_x = take_star(equation.x), equation.conjugate_y = take_star(equation.y);
  for (std::string_view term : {equation.x, equation.y, equation.out})
    for (size_t i = 0; i < term.size(); ++i)
      TORCH_CHECK_VALUE(term.find(term[i]) == i, kOp, ": equation '", text, "' repeats an axis");
  return equation;
}

std::string Equation::text() const {
  return std::string(x)
      .append(conjugate_x ? "*," : ",")
      .append(y)
      .append(conjugate_y ? "*->" : "->")
      .append(out);
}

at::ScalarType product_type(const char* op, const Tensor& x, const Tensor& y) {
  for (const auto& [name, operand] : {std::pair{"x", &x}, std::pair{"y", &y}}) {
    check_dense(op, name, *operand);
    TORCH_CHECK_TYPE(kernel_dtype(operand->scalar_type()), op, ": ", name, " is ",
                     dtype_name(operand->scalar_type()),
                     ", but must be float16, bfloat16, float32, ",
                     "float64, complex64, complex128, int32 or int64");
  }
  check_same_device(op, "x", x, "y", y);
  const at::ScalarType a = x.scalar_type(), b = y.scalar_type();
  if (a == b) return a;
  TORCH_CHECK_TYPE(c10::toRealValueType(a) == c10::toRealValueType(b), op, ": x is ", dtype_name(a),
                   " but y is ", dtype_name(b), "; convert one of them with .to()");
  return x.is_complex() ? a : b;
}

void check_alpha(const char* op, double alpha, at::ScalarType type) {
  TORCH_CHECK_VALUE(
      !at::isIntegralType(type, false) || (alpha == std::trunc(alpha) && std::fabs(alpha) < 0x1p53),
      op, ": alpha is ", alpha, ", but must be a whole number below 2^53 for ", dtype_name(type));
}

Tensor contract(const Tensor& x, const Tensor& y, const Equation& equation,
                c10::SymIntArrayRef shape, double alpha) {
  static const auto op = find_op<decltype(contract_meta)>("paddle_ops::_contract");
  if (!x.defined() || !y.defined()) return {};
  return op.call(x, y, equation.text(), shape, alpha);
}

// Each gradient reads only the other operand.
derivative::Saved Bilinear::save(Mask wanted) {
  return {Mask().set(0, wanted[1]).set(1, wanted[0]), {}};
}

Tensors Bilinear::vjp(const Tensor& x, const Tensor& y, const Tensor& grad,
                      c10::ArrayRef<Spec> specs, Mask wanted) const {
  const auto& [x_axes, y_axes, out_axes, x_star, y_star] = equation;
  const bool complex = grad.is_complex(), alike = complex && x_star == y_star;
  Tensors grads(2);
  if (wanted[0])
    grads[0] = contract_like(specs[0], grad, y, {out_axes, y_axes, x_axes, x_star, alike}, alpha);
  if (wanted[1])
    grads[1] = contract_like(specs[1], x, grad, {x_axes, out_axes, y_axes, alike, y_star}, alpha);
  for (int i : {0, 1}) grads[i] = derivative::as_gradient_of(specs[i].type, grads[i]);
  return grads;
}

Tensor Bilinear::jvp(const Tensor& x, const Tensor& y, const Tensor& dx, const Tensor& dy,
                     c10::SymIntArrayRef shape) const {
  return derivative::plus(contract(dx, y, equation, shape, alpha),
                          contract(x, dy, equation, shape, alpha));
}

std::tuple<Bilinear::Optional, Bilinear::Optional> Bilinear::grad(const char* op, const Tensor& x,
                                                                  const Tensor& y,
                                                                  c10::SymIntArrayRef shape,
                                                                  const Tensor& dout,
                                                                  std::array<bool, 2> mask) const {
  // These are the first two results of the second derivative along x and y themselves.
  const auto [dx, dy, unused] = grad_grad(op, x, y, shape, dout, x, y, {mask[0], mask[1], false});
  return {dx, dy};
}

std::tuple<Bilinear::Optional, Bilinear::Optional, Bilinear::Optional> Bilinear::grad_grad(
    const char* op, const Tensor& x, const Tensor& y, c10::SymIntArrayRef shape, const Tensor& dout,
    const Optional& ddx, const Optional& ddy, std::array<bool, 3> mask) const {
  check_companion(op, "dout", dout, shape, product_type(op, x, y), x);
  const Tensor along_x = ddx.value_or(Tensor()), along_y = ddy.value_or(Tensor());
  if (along_x.defined()) check_companion(op, "ddx", along_x, x.sym_sizes(), x.scalar_type(), x);
  if (along_y.defined()) check_companion(op, "ddy", along_y, y.sym_sizes(), y.scalar_type(), x);

  const Tensors grads = vjp(along_x, along_y, dout, {Spec::of(x), Spec::of(y)},
                            Mask().set(0, mask[0]).set(1, mask[1]));
  const Tensor ddout = mask[2] ? jvp(x, y, along_x, along_y, shape) : Tensor();
  const auto result = [](bool wanted, const Tensor& value, const Tensor& like) -> Optional {
    if (!wanted) return std::nullopt;
    return value.defined() ? value : like.new_zeros_symint(like.sym_sizes());
  };
  return {result(mask[0], grads[0], x), result(mask[1], grads[1], y), result(mask[2], ddout, dout)};
}

TORCH_LIBRARY(paddle_ops, library) {
  define(library,
         "_contract(Tensor x, Tensor y, str equation, SymInt[] size, float alpha=1.0) -> Tensor");
  register_primitive<contract_kernel, contract_meta>(library, "_contract",
                                                     Bilinear::rule<bilinear_of>());
  accept_lazy_views(library, "_contract");
}

}  // namespace paddle_ops
