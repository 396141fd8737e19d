// Arithmetic on single integers, floats and complex numbers, defined for every operand. Integers
// wrap, and an integer divided by zero gives zero.
#pragma once

#include <array>

#include "math/number.h"

namespace paddle_ops {

// The type in which A's sums and products cannot overflow undefinedly.
template <class A>
PADDLE_OPS_INLINE auto wrapping(A value) {
  if constexpr (std::is_integral_v<A>) {
    return static_cast<std::make_unsigned_t<A>>(value);
  } else {
    return value;
  }
}

template <class A>
PADDLE_OPS_INLINE A conjugate(A value) {
  return conjugate_if(true, value);
}

template <class R>
PADDLE_OPS_INLINE Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class R>
PADDLE_OPS_INLINE bool operator==(Complex<R> a, Complex<R> b) {
  return a.re == b.re && a.im == b.im;
}

// Smith's method, which squares nothing and so does not overflow early.
template <class R>
PADDLE_OPS_INLINE Complex<R> operator/(Complex<R> a, Complex<R> b) {
  const bool turn = std::fabs(b.im) > std::fabs(b.re);
  const Complex<R> top = select(turn, Complex<R>{a.im, -a.re}, a);
  const Complex<R> bottom = select(turn, Complex<R>{b.im, -b.re}, b);
  const R ratio = bottom.im == 0 ? 0 : bottom.im / bottom.re, size = bottom.re + bottom.im * ratio;
  return {(top.re + top.im * ratio) / size, (top.im - top.re * ratio) / size};
}

// Towards zero.
template <class A>
PADDLE_OPS_INLINE A quotient(A x, A y) {
  if constexpr (std::is_integral_v<A>) {
    return y == 0 ? 0 : y == -1 ? A(-wrapping(x)) : x / y;
  } else {
    return x / y;
  }
}

// std::fmod, which is slow, only where the quotient is too large to round to the right integer.
template <class A>
PADDLE_OPS_INLINE A truncated_remainder(A x, A y) {
  const A whole = std::trunc(x / y), rest = std::fma(-whole, y, x);
  if (!(std::fabs(whole) < 0x1p22f) || rest != rest) return std::fmod(x, y);
  const bool overshot = rest != 0 && (rest < 0) != (x < 0);
  return overshot ? std::fma(std::copysign(A{1}, whole) - whole, y, x) : rest;
}

// Python's divmod: the quotient is rounded down, and the remainder has the divisor's sign.
template <class A>
PADDLE_OPS_INLINE std::array<A, 2> floor_divmod(A x, A y) {
  if constexpr (std::is_integral_v<A>) {
    const A whole = quotient(x, y),
            rest = y == 0 ? 0 : A(wrapping(x) - wrapping(whole) * wrapping(y));
    const bool under = rest != 0 && (rest < 0) != (y < 0);
    return {under ? whole - 1 : whole, under ? rest + y : rest};
  } else {
    const A rest = truncated_remainder(x, y);
    const bool under = rest != 0 && (rest < 0) != (y < 0);
    return {y == 0 ? x / y : std::rint((x - rest) / y) - under, under ? rest + y : rest};
  }
}

template <class A>
PADDLE_OPS_INLINE A logarithm(A x) {
  if constexpr (kIsComplex<A>) {
    return {std::log(std::hypot(x.re, x.im)), std::atan2(x.im, x.re)};
  } else {
    return std::log(x);
  }
}

template <class A>
PADDLE_OPS_INLINE A power_by_squaring(A x, uint64_t exponent, A one) {
  for (; exponent; exponent /= 2, x = x * x)
    if (exponent % 2) one = one * x;
  return one;
}

// For y from -5 to 5, in halves. Nothing here branches, so it vectorises.
template <class A>
PADDLE_OPS_INLINE A small_power(A x, A y) {
  A left = std::fabs(y), product = 1;
  const auto take = [&](A step, A factor) {
    product = left >= step ? product * factor : product;
    left = left >= step ? left - step : left;
  };
  take(4, x * x * (x * x)), take(2, x * x), take(1, x), take(0.5, std::sqrt(x));
  return y < 0 ? 1 / product : product;
}

template <class A>
PADDLE_OPS_INLINE A power(A x, A y) {
  if constexpr (std::is_integral_v<A>) {
    if (y < 0) return x == 1 || x == -1 ? (y % 2 ? x : 1) : 0;
    return power_by_squaring(wrapping(x), y, wrapping(A{1}));
  } else if constexpr (kIsComplex<A>) {
    if (y.im == 0 && y.re >= 0 && y.re <= 16 && y.re == std::rint(y.re))
      return power_by_squaring(x, y.re, constant<A>(1));
    if (x == A{} && y.re > 0) return {};
    const A exponent = y * logarithm(x);
    return scaled(A{std::cos(exponent.im), std::sin(exponent.im)}, std::exp(exponent.re));
  } else {
    return std::pow(x, y);
  }
}

}  // namespace paddle_ops
