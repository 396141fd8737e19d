// _contract: any contraction, given by its equation and the shape of its result.
#include <ATen/ops/einsum.h>
#include <ATen/ops/einsum_native.h>
#include <ATen/ops/linalg_vecdot_native.h>

#include <map>

#include "ops/contraction/axes.h"
#include "ops/contraction/operator.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops {
namespace contraction::general {
namespace {

using at::Tensor;
using c10::SymIntArrayRef;

enum Attribute { kEquation, kSize, kAlpha };

Bilinear product(int64_t, int64_t, Attributes attributes) {
  return {Equation::parse(attributes[kEquation].toStringView()), attributes[kAlpha].toDouble()};
}

Shape<c10::SymInt> checked_size(SymIntArrayRef x, SymIntArrayRef y, const Equation& equation,
                                Attributes attributes) {
  Shape<c10::SymInt> size = sizes_in(attributes[kSize]);
  const std::array<SymIntArrayRef, 3> shapes{x, y, size};
  bool fits = x.size() >= equation.x.size() && y.size() >= equation.y.size() &&
              size.size() >= equation.out.size();
  const Dims ranks{int64_t(x.size()), int64_t(y.size()), int64_t(size.size())};
  if (fits)
    for_each_axis(equation, ranks, [&](const Dims& dims) {
      std::optional<c10::SymInt> length = c10::SymInt(1);
      for (int t = 0; t < 3 && length; ++t)
        if (dims[t] >= 0) length = broadcast(*length, shapes[t][dims[t]]);
      fits &= length.has_value();
    });
  TORCH_CHECK_VALUE(fits, "contract: x ", x, ", y ", y, " and size ", shapes[2],
                    " do not fit the equation ", equation.text());
  return size;
}

Tensor by_einsum(const Tensor& x, const Tensor& y, Attributes attributes) {
  const Bilinear given = product(x.dim(), y.dim(), attributes);
  const Shape<c10::SymInt> size = sizes_in(attributes[kSize]);
  const auto names = given.equation.name_axes({x.dim(), y.dim(), int64_t(size.size())});

  // The axes along which an operand varies are either kept in the result, or summed.
  std::map<char, c10::SymInt> lengths;
  std::string kept, summed;
  for (const int t : {0, 1})
    for (size_t d = 0; d < names[t].size(); ++d) {
      const c10::SymInt length = (t ? y : x).sym_size(d);
      if (!is_one(length) && lengths.emplace(names[t][d], length).second) summed += names[t][d];
    }
  Shape<c10::SymInt> kept_shape(size.size(), 1);
  for (size_t d = 0; d < size.size(); ++d)
    if (const char axis = names[2][d]; lengths.count(axis) && !is_one(size[d]))
      kept += axis, kept_shape[d] = size[d], summed.erase(summed.find(axis), 1);

  // Each operand is expanded along the whole sum. Otherwise einsum would add up the other one
  // first, which might overflow.
  const auto along_the_sum = [&](const Tensor& operand, const std::string& own) {
    std::string axes;
    for (const char axis : summed)
      if (own.find(axis) == own.npos) axes += axis;
    axes += own;
    Shape<c10::SymInt> shape;
    for (const char axis : axes)
      shape.push_back(summed.find(axis) == summed.npos ? -1 : lengths.at(axis));
    return std::pair((given.alpha == 1 ? operand : at_least_single(operand)).expand_symint(shape),
                     axes);
  };
  const auto [a, a_axes] = along_the_sum(given.equation.conjugate_x ? x.conj() : x, names[0]);
  const auto [b, b_axes] = along_the_sum(given.equation.conjugate_y ? y.conj() : y, names[1]);
  Tensor out = at::einsum(Equation{a_axes, b_axes, kept}.text(), {a, b});
  if (given.alpha != 1)
    out = at::isIntegralType(out.scalar_type(), false) ? out.mul(static_cast<int64_t>(given.alpha))
                                                       : out.mul(given.alpha);
  return out.to(x.scalar_type()).reshape_symint(kept_shape).expand_symint(size).contiguous();
}

const Operator kContract{{
    .schema =
        "_contract(Tensor x, Tensor y, str equation, SymInt[] size, float alpha=1.0) -> Tensor",
    .name = "contract",
    .product = product,
    .shape = checked_size,
    .reference = by_einsum,
    .stands_in_for = {reroute::above_autograd<reroute::einsum, at::native::einsum>("aten::einsum"),
                      reroute::above_autograd<reroute::vecdot, at::native::linalg_vecdot>(
                          "aten::linalg_vecdot")},
}};

}  // namespace
}  // namespace contraction::general

at::Tensor contract(const at::Tensor& x, const at::Tensor& y, const Equation& equation,
                    c10::SymIntArrayRef shape, double alpha) {
  if (!x.defined() || !y.defined()) return {};
  return contraction::general::kContract(x, y, equation.text(), shape, alpha)[0];
}

}  // namespace paddle_ops
