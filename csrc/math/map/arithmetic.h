// Arithmetic on single integers, floats and complex numbers. Integers wrap, and nothing overflows
// on the way to a finite result.
#pragma once

#include <array>
#include <cassert>

#include "core/number.h"

namespace paddle_ops {

// Makes an integer unsigned, so that overflow wraps and is not undefined. Floats stay as they are.
template <class A>
PADDLE_OPS_INLINE auto wrapping(A value) {
  if constexpr (std::is_integral_v<A>) {
    return static_cast<std::make_unsigned_t<A>>(value);
  } else {
    return value;
  }
}

template <class A>
PADDLE_OPS_INLINE bool is_below_overflow(A value) {
  return magnitude(value) <= FloatLimits<Real<A>>::max();
}

template <class A>
PADDLE_OPS_INLINE bool is_normal(A value) {
  return (magnitude(value) >= FloatLimits<Real<A>>::min()) & is_below_overflow(value);
}

// x * y. The terms of a complex product may exceed both parts of the result, by up to the square
// root of 2, so x is halved first if they could overflow.
template <class A>
PADDLE_OPS_INLINE A product(A x, A y) {
  if constexpr (kIsComplex<A>) {
    using R = Real<A>;
    const bool fits = is_below_overflow(magnitude(x) * magnitude(y));
    return scaled(scaled(x, R(fits ? 1 : 0.5)) * y, R(fits ? 1 : 2));
  } else {
    return wrapping(x) * wrapping(y);
  }
}

// The power of two that moves a number away from the ends of its range.
template <class R>
PADDLE_OPS_INLINE R safe_scale(Complex<R> value) {
  constexpr R epsilon = FloatLimits<R>::epsilon();
  const R size = magnitude(value);
  return size > FloatLimits<R>::max() / 2         ? R(0.25)
         : size < FloatLimits<R>::min() / epsilon ? 1 / (epsilon * epsilon)
                                                  : R(1);
}

// Complex division by Smith's method, which squares nothing and so does not overflow early.
template <class R>
PADDLE_OPS_INLINE Complex<R> operator/(Complex<R> a, Complex<R> b) {
  const R of_a = safe_scale(a), of_b = safe_scale(b);
  const bool turn = std::fabs(b.im) > std::fabs(b.re);
  const Complex<R> top = scaled(select(turn, Complex<R>{a.im, -a.re}, a), of_a);
  const Complex<R> bottom = scaled(select(turn, Complex<R>{b.im, -b.re}, b), of_b);
  const R ratio = bottom.im == 0 ? 0 : bottom.im / bottom.re, size = bottom.re + bottom.im * ratio;
  return scaled(Complex<R>{(top.re + top.im * ratio) / size, (top.im - top.re * ratio) / size},
                of_b / of_a);
}

// x / y, with integers rounded towards zero. On the CPU, the caller has already refused an integer
// divisor of zero.
template <class A>
PADDLE_OPS_INLINE A quotient(A x, A y) {
  if constexpr (std::is_integral_v<A>) {
#ifdef __CUDA_ARCH__
    assert(y != 0 && "integer division by zero: y holds a 0");
#endif
    return y == 0 ? 0 : y == -1 ? A(-wrapping(x)) : x / y;
  } else {
    return x / y;
  }
}

// As std::fmod. That is slow, so it is called only if x / y is too large to round to the right
// integer.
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
    const A ratio = x / y;
    if constexpr (kIsSingle<A>) {
      if (std::fabs(ratio) >= 0x1p21f) {  // rounding would miss the integer
        const auto wide = floor_divmod<double>(x, y);
        return {A(wide[0]), A(wide[1])};
      }
    }
    const A rest = truncated_remainder(x, y);
    const bool under = rest != 0 && (rest < 0) != (y < 0);
    const A near = (x - rest) / y - under, below = std::floor(near);
    return {y == 0 ? ratio : std::copysign(below + (near - below > A(0.5)), ratio),
            std::copysign(under ? rest + y : rest, y)};
  }
}

template <class A>
PADDLE_OPS_INLINE A logarithm(A x) {
  if constexpr (kIsComplex<A>) {
    const Real<A> scale = safe_scale(x);
    return {std::log(std::hypot(x.re * scale, x.im * scale)) - std::log(scale),
            std::atan2(x.im, x.re)};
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

// given^y, for y a multiple of 0.5 from -5 to 5. Nothing here branches, so it vectorises.
template <class A>
PADDLE_OPS_INLINE A small_power(A given, A y) {
  // As in C's pow, a fractional power of -0 or -inf is that of +0 or +inf.
  const bool forgets = (std::rint(y) != y) & !((given < 0) & is_below_overflow(given));
  const A x = forgets ? std::fabs(given) : given;
  // A negative power is computed as (1 / x) / x^(|y| - 1), since x^|y| might overflow.
  const bool apart = y <= -1;
  A left = std::fabs(y) - (apart ? 1 : 0), total = 1;
  const auto take = [&](A step, A factor) {
    total = left >= step ? total * factor : total;
    left = left >= step ? left - step : left;
  };
  take(4, x * x * (x * x)), take(2, x * x), take(1, x), take(0.5, std::sqrt(x));
  return y < 0 ? (apart ? 1 / x : 1) / total : total;
}

template <class A>
PADDLE_OPS_INLINE A power(A x, A y) {
  if constexpr (std::is_integral_v<A>) {
    if (y < 0) return x == 1 || x == -1 ? (y % 2 ? x : 1) : 0;
    return power_by_squaring(wrapping(x), y, wrapping(A{1}));
  } else if constexpr (std::is_same_v<A, Complex<float>>) {
    return convert<A>(power(convert<Complex<double>>(x), convert<Complex<double>>(y)));
  } else if constexpr (kIsComplex<A>) {
    if (y.im == 0 && y.re >= 0 && y.re <= 16 && y.re == std::rint(y.re)) {
      const A whole = power_by_squaring(x, y.re, constant<A>(1));
      if (is_below_overflow(scaled(whole, 0.5)) || !is_below_overflow(scaled(x, 0.5))) return whole;
    }
    if (x == A{} && y.re > 0) return {};
    const A exponent = y * logarithm(x);
    const double root = std::exp(exponent.re / 2);  // the modulus may exceed both parts
    return scaled(scaled(A{std::cos(exponent.im), std::sin(exponent.im)}, root), root);
  } else {
    return std::pow(x, y);
  }
}

}  // namespace paddle_ops
