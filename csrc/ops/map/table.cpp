// The elementwise operators: for each functor, a name and its formulas.
#include <ATen/ops/_assert_async.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>
#include <ATen/ops/where.h>

#include "math/map/elementwise.h"
#include "ops/map/elementwise.h"
#include "ops/registry/operator.h"

namespace paddle_ops::elementwise {
namespace formulas {
namespace {

using at::Tensor;
using derivative::plus;
using In = const Tensors&;
using Along = const Tensor&;

// Any input may be a 0-D CPU tensor beside tensors on a GPU. So masks are joined with the bitwise
// operators: the logical ones refuse that.

// The formulas keep the functors' special cases, which math/map/elementwise.h explains. A value
// that may be -0 goes last in a `where`, whose condition is no negation: onnxruntime keeps it only
// there.

Tensor in_double(const Tensor& x) {
  const bool has_doubles = x.is_cpu() || x.is_cuda();
  return has_doubles ? x.to(x.is_complex() ? at::kComplexDouble : at::kDouble) : x;
}

// With a constant from the CPU, ATen's GPU kernels multiply by a reciprocal or take a square root.
Tensor on_device_of(const Tensor& x, const Tensor& y) {
  return is_constant(y) && !x.is_cpu() ? x.new_ones({}).mul(y) : y;
}

Tensor is_below_overflow(const Tensor& x) { return x.abs().lt(INFINITY); }

Tensor is_normal(const Tensor& x) {
  const bool single = c10::toRealValueType(x.scalar_type()) == at::kFloat;
  return x.abs().ge(single ? 0x1p-126 : 0x1p-1022).bitwise_and(is_below_overflow(x));
}

// formula(x, y), which is linear in the two together, from their halves where it overflows.
template <class Formula>
Tensor or_by_halves(const Tensor& plain, const Tensor& x, const Tensor& y, Formula formula) {
  const Tensor overflows = plain.abs().eq(INFINITY).bitwise_or(plain.isnan());
  return at::where(overflows, formula(x.mul(0.5), y.mul(0.5)).mul(2), plain);
}

// Inductor and the ONNX exporter drop a constant term that is zero or tiny, which would lose a -0.
// They keep a constant that something is subtracted from.
Tensor sum(const Tensor& x, const Tensor& y) {
  if (!x.is_floating_point() || !(is_constant(x) || is_constant(y))) return x.add(y);
  return is_constant(y) ? y.sub(x.mul(-1)) : x.sub(y.mul(-1));
}

constexpr Formulas kAdd{
    [](In a) { return Tensors{sum(a[0], a[1])}; }, [](int, In, Along v) { return v; }, {}, nullptr};

// Inductor keeps a constant term that has a factor, as in add(y, -1). On a GPU it cannot write the
// constant -0, so there it may drop the term, and x is negated twice so that the result is a copy.
Tensor difference(const Tensor& x, const Tensor& y) {
  if (!x.is_floating_point() || !is_constant(y)) return x.sub(y);
  return x.is_cpu() ? x.add(y, -1) : x.mul(-1).mul(-1).sub(y);
}

constexpr Formulas kSubtract{[](In a) { return Tensors{difference(a[0], a[1])}; },
                             [](int i, In, Along v) { return i ? v.neg() : v; },
                             {},
                             nullptr};

constexpr Formulas kAddScaled{
    [](In a) {
      const auto scaled_sum = [&](const Tensor& x, const Tensor& y) { return sum(x, y.mul(a[2])); };
      const Tensor plain = scaled_sum(a[0], a[1]);
      return Tensors{plain.is_floating_point() ? or_by_halves(plain, a[0], a[1], scaled_sum)
                                               : plain};
    },
    [](int i, In a, Along v) { return i ? v.mul(a[3 - i]) : v; },
    {0, 0b100, 0b010},
    [](int i, In, In t) { return i ? t[3 - i] : Tensor(); }};

// Where a complex operand is within a factor of 4 of overflowing, and finite.
Tensor is_huge(const Tensor& x) {
  const double most = x.scalar_type() == at::kComplexFloat ? 0x1p126 : 0x1p1022;
  const Tensor size = at::real(x).abs().maximum(at::imag(x).abs());
  return size.gt(most).bitwise_and(size.lt(INFINITY));
}

constexpr Formulas kMultiply{[](In a) {
                               const Tensor plain = a[0].mul(a[1]);
                               if (!plain.is_complex()) return Tensors{plain};
                               const Tensor half = a[0].mul(0.5).mul(a[1]);
                               return Tensors{at::where(is_huge(half), half.add(half), plain)};
                             },
                             [](int i, In a, Along v) { return v.mul(a[1 - i]); },
                             {0b10, 0b01},
                             [](int i, In, In t) { return t[1 - i]; }};

// A divisor of 0 or -1 is replaced, since a device may trap on either. Dividing with a rounding
// mode would not do: the ONNX exporter takes that through float32.
Tensors integer_divmod(const Tensor& x, const Tensor& y) {
  if (!TORCH_GUARD_OR_FALSE(x.sym_numel().sym_eq(0)))
    at::_assert_async(y.ne(0).all(), "integer division by zero: y holds a 0");
  const Tensor special = y.eq(0).bitwise_or(y.eq(-1)), divisor = at::where(special, 1, y);
  const Tensor whole = at::where(special, x.mul(y), x.floor_divide(divisor));
  return {whole, x.sub(whole.mul(y))};
}

Tensor quotient(const Tensor& x, const Tensor& y) {
  if (x.is_floating_point()) return x.div(on_device_of(x, y));
  if (x.is_complex()) {
    const Tensor huge = is_huge(x).bitwise_or(is_huge(y));
    return at::where(huge, x.mul(0.25), x).div(at::where(huge, y.mul(0.25), y));
  }
  const Tensors floored = integer_divmod(x, y);
  return floored[0].add(floored[1].ne(0).bitwise_and(floored[0].lt(0)).to(x.scalar_type()));
}

// a * b / y^2. Choosing operands, and not results, keeps an infinity out of later derivatives.
Tensor over_square(const Tensor& a, const Tensor& b, const Tensor& y) {
  const Tensor a_fits = is_normal(a.div(y)), both_fit = a_fits.bitwise_and(is_normal(b.div(y)));
  const Tensor a_leads = a_fits.bitwise_or(a.eq(0));
  const Tensor second = at::where(a_leads, b, a).div(at::where(both_fit, y, 1));
  return at::where(a_leads, a, b).div(y).mul(second).div(at::where(both_fit, 1, y));
}

constexpr Formulas kDivide{
    [](In a) { return Tensors{quotient(a[0], a[1])}; },
    [](int i, In a, Along v) { return i ? over_square(v, a[0], a[1]).neg() : v.div(a[1]); },
    {0b10, 0b11},
    [](int i, In a, In t) {
      const Tensor &x = a[0], &y = a[1], &across = t[1 - i];
      return plus(across.defined() ? across.div(y).div(y).neg() : across,
                  i && t[1].defined() ? over_square(t[1], x, y).div(y).mul(2) : Tensor());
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
  static const Operator& pow = find_operator("elementwise_pow");
  const Tensor irregular = x.detach().reciprocal().mul(x.detach()).isfinite().logical_not();
  return factor.mul(pow(at::where(factor.eq(0).bitwise_and(irregular), 1, x), exponent, -1)[0]);
}

Tensor unless_flat(const Tensor& x, const Tensor& exponent) {
  return at::where(x.eq(0).bitwise_and(at::real(exponent).ge(0)), 1, x);
}

Tensor power(const Tensor& x, const Tensor& y) {
  return x.is_complex() ? in_double(x).pow(in_double(y)).to(x.scalar_type())
                        : x.pow(on_device_of(x, y));
}

constexpr Formulas kPower{
    [](In a) { return Tensors{power(a[0], a[1])}; },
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

// The value, but a zero takes this sign, of 1 or -1. ONNX has no copysign, and compilers would drop
// the addition of a constant zero.
Tensor with_sign(const Tensor& value, const Tensor& sign) {
  return value.mul(sign).add(value.lt(value).to(value.scalar_type())).mul(sign);
}

Tensor sign_of(const Tensor& x) {
  const Tensor negative = x.lt(0).bitwise_or(x.reciprocal().lt(0));
  return negative.to(x.scalar_type()).mul(-2).add(1);
}

// Python's algorithm, because Inductor's own floor division rounds differently.
Tensors floor_divmod(In a) {
  if (!a[0].is_floating_point()) return integer_divmod(a[0], a[1]);
  const at::ScalarType type = a[0].scalar_type();
  const Tensor x = in_double(a[0]), y = on_device_of(x, in_double(a[1])), ratio = x.div(y);
  // Torch's fmod is NaN on the CPU once the quotient passes 1e300, so that is taken in steps.
  const Tensor far = y.detach().mul(0x1p700);
  const Tensor rest = (type == at::kDouble ? x.fmod(far.mul(0x1p700)).fmod(far) : x).fmod(y);
  const Tensor under = rest.ne(0).bitwise_and(rest.lt(0).ne(y.lt(0)));
  const Tensor near = x.sub(rest).div(y).sub(under.to(x.scalar_type())), below = near.floor();
  const Tensor whole = below.add(near.sub(below).gt(0.5).to(x.scalar_type()));
  return {with_sign(at::where(y.eq(0), ratio, whole), sign_of(ratio)).to(type),
          with_sign(at::where(under, sum(rest, y), rest), sign_of(y)).to(type)};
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
    [](In a) {
      return Tensors{at::where(a[0].gt(0).bitwise_or(a[0].lt(0)).bitwise_or(a[0].ne(a[0])),
                               a[0].gt(0).to(a[1].scalar_type()), a[1])};
    },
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
      const Tensor &x = a[0], &y = a[1], &weight = a[2];
      const Tensor early = weight.lt(0.5).bitwise_or(x.eq(y));
      const Tensor near =
          at::where(early, x, y).add(at::where(early, weight, weight.sub(1)).mul(y.sub(x)));
      const auto from_x = [&](const Tensor& x, const Tensor& y) {
        return x.add(weight.mul(y.sub(x)));
      };
      const Tensor between = or_by_halves(near, x, y, from_x);
      return Tensors{at::where(weight.eq(0), x, at::where(weight.eq(1), y, between))};
    },
    [](int i, In a, Along v) {
      if (i < 2) return v.mul(i ? a[2] : a[2].neg().add(1));
      const Tensor half = is_below_overflow(a[1].sub(a[0])).to(a[0].scalar_type()).add(1).mul(0.5);
      return v.mul(a[1].mul(half).sub(a[0].mul(half))).div(half);
    },
    {0b100, 0b100, 0b011},
    [](int i, In, In t) {
      const auto minus = [](const Tensor& tangent) {
        return tangent.defined() ? tangent.neg() : tangent;
      };
      return i == 0 ? minus(t[2]) : i == 1 ? t[2] : plus(t[1], minus(t[0]));
    }};

enum Traits { kDivides = 1, kOneAtenOp = 2 };

template <class Functor>
Declaration row(const char* name, const Formulas& formulas, int traits = 0,
                std::vector<const char*> inputs = {"x", "y"}) {
  using S = Signature<Functor, float>;
  int gradient_inputs = 0;
  if constexpr (!std::is_void_v<typename Functor::Gradient>)
    gradient_inputs = Signature<typename Functor::Gradient, float>::kInputs;
  return {name,
          std::move(inputs),
          formulas,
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
}  // namespace formulas

using at::Tensor;

const std::vector<Declaration>& declarations() {
  using namespace formulas;
  static const std::vector<Declaration> table{
      row<Add>("elementwise_add", kAdd, kOneAtenOp),
      row<Subtract>("elementwise_sub", kSubtract, kOneAtenOp),
      row<Multiply>("elementwise_mul", kMultiply, kOneAtenOp),
      row<Divide>("elementwise_div", kDivide, kDivides),
      row<Extreme<true>>("elementwise_max", kExtreme<true>, kOneAtenOp),
      row<Extreme<false>>("elementwise_min", kExtreme<false>, kOneAtenOp),
      row<ExtremeNumber<true>>("elementwise_fmax", kExtremeNumber<true>, kOneAtenOp),
      row<ExtremeNumber<false>>("elementwise_fmin", kExtremeNumber<false>, kOneAtenOp),
      row<Power>("elementwise_pow", kPower),
      row<Remainder>("elementwise_mod", kRemainder, kDivides),
      row<FloorDivide>("elementwise_floordiv", kFloorDivide, kDivides),
      row<Heaviside>("elementwise_heaviside", kHeaviside),
      row<Divmod>("divmod", kDivmod, kDivides),
      row<AddScaled>("add_scaled", kAddScaled, 0, {"x", "y", "alpha"}),
      row<Equal<true>>("equal", kComparison<&Tensor::eq>, kOneAtenOp),
      row<Equal<false>>("not_equal", kComparison<&Tensor::ne>, kOneAtenOp),
      row<Ordered<std::less<>>>("less_than", kComparison<&Tensor::lt>, kOneAtenOp),
      row<Ordered<std::less_equal<>>>("less_equal", kComparison<&Tensor::le>, kOneAtenOp),
      row<Ordered<std::greater<>>>("greater_than", kComparison<&Tensor::gt>, kOneAtenOp),
      row<Ordered<std::greater_equal<>>>("greater_equal", kComparison<&Tensor::ge>, kOneAtenOp),
      row<Where>("where", kWhere, 0, {"condition", "x", "y"}),
      row<Lerp>("lerp", kLerp, 0, {"x", "y", "weight"}),
  };
  return table;
}

int functor_for(const Declaration& op, at::TensorList inputs, at::ScalarType type,
                Mask differentiated) {
  using namespace formulas;
  const bool small = op.place == place_of<Power>() && at::isFloatingType(type) &&
                     !differentiated[1] && is_constant(inputs[1]) &&
                     SmallPower::takes(inputs[1].item<double>());
  return small ? place_of<SmallPower>() : op.place;
}

const Declaration& declaration_named(std::string_view name) {
  for (const Declaration& op : declarations())
    if (name == op.name || (!name.empty() && name[0] == '_' && name.substr(1) == op.name))
      return op;
  TORCH_CHECK_VALUE(false, "paddle_ops has no elementwise operator '", name, "'");
}

}  // namespace paddle_ops::elementwise
