// The elementwise operators: for each functor, a name and its formulas.
#include <ATen/ops/real.h>
#include <ATen/ops/where.h>

#include "math/elementwise.h"
#include "ops/elementwise.h"

namespace paddle_ops::elementwise {
namespace {

using at::Tensor;
using derivative::plus;
using In = const Tensors&;
using Along = const Tensor&;

// Any input may be a 0-D CPU tensor beside tensors on a GPU. So masks are joined with the bitwise
// operators: the logical ones refuse that.

Tensor times(const Tensor& tangent, const Tensor& factor) {
  return tangent.defined() ? tangent.mul(factor) : tangent;
}

constexpr Formulas kAdd{
    [](In a) { return Tensors{a[0].add(a[1])}; }, [](int, In, Along v) { return v; }, {}, nullptr};

constexpr Formulas kSubtract{[](In a) { return Tensors{a[0].sub(a[1])}; },
                             [](int i, In, Along v) { return i ? v.neg() : v; },
                             {},
                             nullptr};

constexpr Formulas kMultiply{[](In a) { return Tensors{a[0].mul(a[1])}; },
                             [](int i, In a, Along v) { return v.mul(a[1 - i]); },
                             {0b10, 0b01},
                             [](int i, In, In t) { return t[1 - i]; }};

// An integer divisor of 0 or -1 is replaced, since a device may trap on either.
Tensor integer_quotient(const Tensor& x, const Tensor& y, const char* rounding) {
  const Tensor special = y.eq(0).bitwise_or(y.eq(-1));
  return at::where(special, x.mul(y), x.div(at::where(special, 1, y), rounding));
}

constexpr Formulas kDivide{
    [](In a) {
      return Tensors{at::isIntegralType(a[0].scalar_type(), true)
                         ? integer_quotient(a[0], a[1], "trunc")
                         : a[0].div(a[1])};
    },
    [](int i, In a, Along v) { return i ? v.div(a[1]).neg().mul(a[0].div(a[1])) : v.div(a[1]); },
    {0b10, 0b11},
    [](int i, In a, In t) {
      const Tensor cross = a[1].square().reciprocal().neg();
      return plus(times(t[1 - i], cross),
                  i ? times(t[1], cross.mul(a[0].div(a[1])).mul(-2)) : Tensor());
    }};

template <bool Larger>
constexpr Formulas kExtreme{
    [](In a) { return Tensors{Larger ? a[0].maximum(a[1]) : a[0].minimum(a[1])}; },
    [](int i, In a, Along v) {
      const Tensor wins = Larger ? a[i].gt(a[1 - i]) : a[i].lt(a[1 - i]);
      return at::where(wins, v, at::where(a[0].eq(a[1]), v.div(2), 0));
    },
    {0b11, 0b11},
    nullptr};

template <bool Larger>
Tensor first_wins(In a) {
  return (Larger ? a[0].ge(a[1]) : a[0].le(a[1])).bitwise_or(a[1].isnan());
}

template <bool Larger>
constexpr Formulas kExtremeNumber{
    [](In a) {
      return a[0].is_floating_point() ? Tensors{at::where(first_wins<Larger>(a), a[0], a[1])}
                                      : kExtreme<Larger>.value(a);
    },
    [](int i, In a, Along v) {
      return i ? at::where(first_wins<Larger>(a), 0, v) : at::where(first_wins<Larger>(a), v, 0);
    },
    {0b11, 0b11},
    nullptr};

// The base is replaced where a derivative is 0 by convention, so that no further one is NaN. ATen's
// pow would not do the same for the next derivative.
Tensor by_base(const Tensor& x, const Tensor& factor, const Tensor& exponent) {
  static const auto pow =
      find_op<Tensor(const Tensor&, const Tensor&, int64_t)>("paddle_ops::elementwise_pow");
  const Tensor irregular = x.detach().reciprocal().mul(x.detach()).isfinite().logical_not();
  return factor.mul(pow.call(at::where(factor.eq(0).bitwise_and(irregular), 1, x), exponent, -1));
}

Tensor unless_flat(const Tensor& x, const Tensor& exponent) {
  return at::where(x.eq(0).bitwise_and(at::real(exponent).ge(0)), 1, x);
}

constexpr Formulas kPower{
    [](In a) { return Tensors{a[0].pow(a[1])}; },
    [](int i, In a, Along v) {
      if (i == 0) return v.mul(by_base(a[0], a[1], a[1].sub(1)));
      const Tensor x = unless_flat(a[0], a[1]);
      return v.mul(x.pow(a[1]).mul(x.log()));
    },
    {0b11, 0b11},
    [](int i, In a, In t) {
      const Tensor &y = a[1], less = y.sub(1);
      Tensor change;
      if (t[i].defined() && i == 0) change = t[0].mul(by_base(a[0], y.mul(less), y.sub(2)));
      if (t[i].defined() && i == 1) {
        const Tensor x = unless_flat(a[0], y);
        change = t[1].mul(x.pow(y).mul(x.log().square()));
      }
      if (!t[1 - i].defined()) return change;
      const Tensor vanishes = a[0].eq(0).bitwise_and(at::real(less).gt(0)),
                   x = at::where(vanishes, 1, a[0]);
      return plus(change,
                  t[1 - i].mul(at::where(vanishes, 0, x.pow(less).mul(y.mul(x.log()).add(1)))));
    }};

// Spelt out as in math/arithmetic.h, because Inductor's own floor division rounds differently.
Tensors floor_divmod(In a) {
  const Tensor &x = a[0], &y = a[1];
  if (!x.is_floating_point()) {
    const Tensor whole = integer_quotient(x, y, "floor");
    return {whole, at::where(y.eq(0), 0, x.sub(whole.mul(y)))};
  }
  const Tensor rest = x.fmod(y), under = rest.ne(0).bitwise_and(rest.lt(0).ne(y.lt(0)));
  const Tensor whole = x.sub(rest).div(y).round();
  return {at::where(y.eq(0), x.div(y), at::where(under, whole.sub(1), whole)),
          at::where(under, rest.add(y), rest)};
}

Tensor remainder_slope(int i, In a, Along v) {
  return i ? v.neg().mul(floor_divmod({a[0].detach(), a[1].detach()})[0]) : v;
}

constexpr Formulas kRemainder{
    [](In a) { return Tensors{floor_divmod(a)[1]}; }, remainder_slope, {0, 0b11}, nullptr};
constexpr Formulas kDivmod{floor_divmod, remainder_slope, {0, 0b11}, nullptr};
constexpr Formulas kFloorDivide{[](In a) { return Tensors{floor_divmod(a)[0]}; },
                                [](int, In, Along) { return Tensor(); },
                                {},
                                nullptr};

constexpr Formulas kHeaviside{
    [](In a) { return Tensors{at::where(a[0].eq(0), a[1], a[0].gt(0).to(a[1].scalar_type()))}; },
    [](int i, In a, Along v) { return i ? at::where(a[0].eq(0), v, 0) : Tensor(); },
    {0, 0b01},
    nullptr};

template <Tensor (Tensor::*relation)(const Tensor&) const>
constexpr Formulas kComparison{
    [](In a) { return Tensors{(a[0].*relation)(a[1])}; }, nullptr, {}, nullptr};

constexpr Formulas kWhere{
    [](In a) { return Tensors{at::where(a[0], a[1], a[2])}; },
    [](int i, In a, Along v) { return i == 1 ? at::where(a[0], v, 0) : at::where(a[0], 0, v); },
    {0, 0b001, 0b001},
    nullptr};

constexpr Formulas kLerp{
    [](In a) {
      const Tensor early = a[2].lt(0.5), end = at::where(early, a[0], a[1]),
                   way = at::where(early, a[2], a[2].sub(1));
      return Tensors{at::where(way.eq(0), end, end.add(way.mul(a[1].sub(a[0]))))};
    },
    [](int i, In a, Along v) {
      return v.mul(i == 0 ? a[2].neg().add(1) : i == 1 ? a[2] : a[1].sub(a[0]));
    },
    {0b100, 0b100, 0b011},
    [](int i, In, In t) {
      const auto minus = [](const Tensor& tangent) {
        return tangent.defined() ? tangent.neg() : tangent;
      };
      return i == 0 ? minus(t[2]) : i == 1 ? t[2] : plus(t[1], minus(t[0]));
    }};

enum Traits { kExactConstants = 1, kDivides = 2, kOneAtenOp = 4 };

template <class Functor>
Operator row(const char* name, const Formulas& formulas, int traits = 0,
             std::vector<const char*> inputs = {"x", "y"}) {
  using S = Signature<Functor, float>;
  int gradient_inputs = 0;
  if constexpr (!std::is_void_v<typename Functor::Gradient>)
    gradient_inputs = Signature<typename Functor::Gradient, float>::kInputs;
  return {name,
          std::move(inputs),
          formulas,
          (traits & kExactConstants) != 0,
          (traits & kDivides) != 0,
          (traits & kOneAtenOp) != 0,
          place_of<Functor>(),
          Functor::kKinds,
          kConditionOf<Functor>,
          S::kOutputs,
          gradient_inputs,
          S::kIsPredicate};
}

}  // namespace

const std::vector<Operator>& operators() {
  static const std::vector<Operator> table{
      row<Add>("elementwise_add", kAdd, kExactConstants | kOneAtenOp),
      row<Subtract>("elementwise_sub", kSubtract, kExactConstants | kOneAtenOp),
      row<Multiply>("elementwise_mul", kMultiply, kExactConstants | kOneAtenOp),
      row<Divide>("elementwise_div", kDivide, kExactConstants | kDivides),
      row<Extreme<true>>("elementwise_max", kExtreme<true>, kOneAtenOp),
      row<Extreme<false>>("elementwise_min", kExtreme<false>, kOneAtenOp),
      row<ExtremeNumber<true>>("elementwise_fmax", kExtremeNumber<true>, kOneAtenOp),
      row<ExtremeNumber<false>>("elementwise_fmin", kExtremeNumber<false>, kOneAtenOp),
      row<Power>("elementwise_pow", kPower, kExactConstants),
      row<Remainder>("elementwise_mod", kRemainder, kDivides),
      row<FloorDivide>("elementwise_floordiv", kFloorDivide, kDivides),
      row<Heaviside>("elementwise_heaviside", kHeaviside),
      row<Divmod>("divmod", kDivmod, kDivides),
      row<Equal<true>>("equal", kComparison<&Tensor::eq>, kOneAtenOp),
      row<Equal<false>>("not_equal", kComparison<&Tensor::ne>, kOneAtenOp),
      row<Ordered<std::less<>>>("less_than", kComparison<&Tensor::lt>, kOneAtenOp),
      row<Ordered<std::less_equal<>>>("less_equal", kComparison<&Tensor::le>, kOneAtenOp),
      row<Ordered<std::greater<>>>("greater_than", kComparison<&Tensor::gt>, kOneAtenOp),
      row<Ordered<std::greater_equal<>>>("greater_equal", kComparison<&Tensor::ge>, kOneAtenOp),
      row<Where>("where", kWhere, 0, {"condition", "x", "y"}),
      row<Lerp>("lerp", kLerp, kExactConstants, {"x", "y", "weight"}),
  };
  return table;
}

int functor_for(const Operator& op, at::TensorList inputs, at::ScalarType type,
                Mask differentiated) {
  const bool small = op.place == place_of<Power>() && at::isFloatingType(type) &&
                     !differentiated[1] && is_constant(inputs[1]) &&
                     SmallPower::takes(inputs[1].item<double>());
  return small ? place_of<SmallPower>() : op.place;
}

const Operator& operator_named(std::string_view name) {
  for (const Operator& op : operators())
    if (name == op.name || (!name.empty() && name[0] == '_' && name.substr(1) == op.name))
      return op;
  TORCH_CHECK_VALUE(false, "paddle_ops has no elementwise operator '", name, "'");
}

}  // namespace paddle_ops::elementwise
