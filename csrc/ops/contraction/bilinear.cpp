#include "ops/contraction/bilinear.h"

#include "ops/checks.h"

namespace paddle_ops {
namespace {

using at::Tensor;

// A transposed matrix gets a transposed gradient, as from torch.mm. Otherwise adding it to the
// weight's own would take longer than the product.
Tensor contract_like(const derivative::Spec& spec, const Tensor& x, const Tensor& y,
                     Equation equation, double alpha) {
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

// Each gradient reads only the other operand.
derivative::Saved Bilinear::save(derivative::Mask wanted) {
  return {derivative::Mask().set(0, wanted[1]).set(1, wanted[0]), {}};
}

Tensors Bilinear::vjp(const Tensor& x, const Tensor& y, const Tensor& grad,
                      c10::ArrayRef<derivative::Spec> specs, derivative::Mask wanted) const {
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

  const Tensors grads =
      vjp(along_x, along_y, dout, {derivative::Spec::of(x), derivative::Spec::of(y)},
          derivative::Mask().set(0, mask[0]).set(1, mask[1]));
  const Tensor ddout = mask[2] ? jvp(x, y, along_x, along_y, shape) : Tensor();
  const auto result = [](bool wanted, const Tensor& value, const Tensor& like) -> Optional {
    if (!wanted) return std::nullopt;
    return value.defined() ? value : like.new_zeros_symint(like.sym_sizes());
  };
  return {result(mask[0], grads[0], x), result(mask[1], grads[1], y), result(mask[2], ddout, dout)};
}

}  // namespace paddle_ops
