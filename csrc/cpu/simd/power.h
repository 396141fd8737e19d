// Powers and rounding for vectors of floats. A power multiplies its logarithm's error by up to 700,
// so the logarithm is carried in two numbers. This needs a fused multiply-add.
#pragma once

#include "core/number.h"
#include "cpu/simd/vec.h"

namespace paddle_ops::cpu {

// Below this magnitude, `nearest_integer` works, and a quotient's rounding error is under 1/4.
template <class V>
constexpr LaneOf<V> kLargestWhole = int64_t{1} << (kFractionBits<V> - 2);

// Adding this rounds a number to an integer, which is then in the lowest bits of the mantissa.
template <class V>
constexpr LaneOf<V> kRoundingShift = 6 * kLargestWhole<V>;

template <class V>
PADDLE_OPS_INLINE V nearest_integer(V value) {
  return value + kRoundingShift<V> - kRoundingShift<V>;
}

// A double-word number: high + low, where low is the rounding error of high.
template <class V>
struct Precise {
  V high, low;
};

template <class V>
PADDLE_OPS_INLINE Precise<V> precise(double high, double low) {
  return {constant<V>(high), constant<V>(high - LaneOf<V>(high) + low)};
}

// `a` must have the larger magnitude, or be zero.
template <class V>
PADDLE_OPS_INLINE Precise<V> operator+(Precise<V> a, Precise<V> b) {
  const V high = a.high + b.high;
  return {high, a.high - high + b.high + (a.low + b.low)};
}

template <class V>
PADDLE_OPS_INLINE Precise<V> operator*(Precise<V> a, V b) {
  const V high = a.high * b;
  return {high, multiply_add(a.low, b, multiply_add(a.high, b, -high))};
}

template <class V>
PADDLE_OPS_INLINE Precise<V> operator*(Precise<V> a, Precise<V> b) {
  const Precise<V> most = a * b.high;
  return {most.high, multiply_add(a.high, b.low, most.low)};
}

// The sum of coefficient(i) * x^i, for i below Terms.
template <int Terms, double (*coefficient)(int), class V>
PADDLE_OPS_INLINE V polynomial(V x) {
  V sum{};
  unroll<Terms>([&](auto i) {
    constexpr double term = coefficient(Terms - 1 - i);
    sum = i == 0 ? constant<V>(term) : multiply_add(sum, x, constant<V>(term));
  });
  return sum;
}

template <class V>
PADDLE_OPS_INLINE Precise<V> log_of_two() {
  return precise<V>(0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
}

constexpr double log_coefficient(int i) { return 2.0 / (2 * i + 5); }

// log(x), for a positive, normal x below half the largest float. With x = 2^k * m and m near 1,
// log(m) is 2 * (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1).
template <class V>
PADDLE_OPS_INLINE Precise<V> precise_log(V x) {
  const BitsOf<V> k = exponent_of(x * constant<V>(M_SQRT2));
  const V m = bit_cast<V>(bit_cast<BitsOf<V>>(x) - k * (LaneOf<BitsOf<V>>{1} << kFractionBits<V>));
  const V top = m - 1, bottom = m + 1, inverse = 1 / bottom, rough = top * inverse;
  const V missed =
      multiply_subtract(rough, m - (bottom - 1), multiply_subtract(rough, bottom, top));
  const Precise<V> s{rough, missed * inverse}, square = s * s;
  const V rest = polynomial<kIsSingle<V> ? 5 : 10, log_coefficient>(square.high);
  const Precise<V> two_thirds = precise<V>(0x1.5555555555555p-1, 0x1.5555555555555p-55);
  const Precise<V> tail = square * s * (two_thirds + Precise<V>{rest * square.high, V{}});
  return log_of_two<V>() * to_float<V>(k) + (Precise<V>{s.high + s.high, s.low + s.low} + tail);
}

// exp(x) is a normal number if |x| is at most this.
template <class V>
constexpr LaneOf<V> kLargestLog = (kExponentBias<V> - 2) * M_LN2;

constexpr double exp_coefficient(int i) { return i < 0 ? 1 : exp_coefficient(i - 1) / (i + 2); }

// With x = n * log(2) + r, this is 2^n * (1 + r + r^2 / 2 + ...).
template <class V>
PADDLE_OPS_INLINE V precise_exp(Precise<V> x) {
  const V shift = splat(kRoundingShift<V>);
  const V shifted = multiply_add(x.high, constant<V>(M_LOG2E), shift), n = shifted - shift;
  const V r = multiply_subtract(n, log_of_two<V>().high, x.high);
  const V r_low = multiply_subtract(n, log_of_two<V>().low, x.low);
  const V rest = polynomial<kIsSingle<V> ? 7 : 12, exp_coefficient>(r);
  const V high = 1 + r, low = multiply_add(r * r, rest, 1 - high + r);
  return (high + multiply_add(r_low, high + low, low)) *
         power_of_two<V>(bit_cast<BitsOf<V>>(shifted) & 0xfff);
}

}  // namespace paddle_ops::cpu
