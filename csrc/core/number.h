// Floating-point arithmetic for kernels of every back end. R is a float, a double or a CPU vector
// of either; A is an R or a Complex<R>.
#pragma once

#include <limits>
#include <utility>

#include <cmath>

#include "core/element.h"
#include "core/rounding.h"

namespace paddle_ops {

template <class R>
struct FloatTraits {
  using Lane = std::decay_t<decltype(std::declval<R>()[0])>;
  using Bits = decltype(std::declval<R>() < std::declval<R>());
};
template <>
struct FloatTraits<float> {
  using Lane = float;
  using Bits = int32_t;
};
template <>
struct FloatTraits<double> {
  using Lane = double;
  using Bits = int64_t;
};

// Signed integers of the same size and number as the floats in R.
template <class R>
using BitsOf = typename FloatTraits<R>::Bits;
template <class R>
using FloatLimits = std::numeric_limits<typename FloatTraits<R>::Lane>;
template <class R>
constexpr int kFractionBits = FloatLimits<R>::digits - 1;
template <class R>
constexpr int kExponentBias = FloatLimits<R>::max_exponent - 1;
template <class R>
constexpr bool kIsSingle = kExponentBias<R> == 127;

// An integer or a bool must not go through double. In an unrolled loop, CUDA 13.0's assembler
// merges different conversions from double, and so misplaces the ones of an identity matrix.
template <class A, class Value>
PADDLE_OPS_INLINE A constant(Value value) {
  if constexpr (kIsComplex<A>) {
    return {constant<Real<A>>(value), Real<A>{}};
  } else {
    return static_cast<typename FloatTraits<A>::Lane>(value) - A{};
  }
}

// NaN; for a complex type, in both parts.
template <class A>
PADDLE_OPS_INLINE A not_a_number() {
  return scaled(constant<A>(1), constant<Real<A>>(std::numeric_limits<double>::quiet_NaN()));
}

template <class A>
PADDLE_OPS_INLINE Real<A> real_part(A value) {
  if constexpr (kIsComplex<A>) {
    return value.re;
  } else {
    return value;
  }
}

// Converts between single and double precision.
template <class To, class From>
PADDLE_OPS_INLINE To convert(From value) {
  if constexpr (kIsComplex<To>) {
    return {static_cast<Real<To>>(value.re), static_cast<Real<To>>(value.im)};
  } else {
    return static_cast<To>(value);
  }
}

template <class R>
PADDLE_OPS_INLINE Complex<R> operator-(Complex<R> a) {
  return {-a.re, -a.im};
}

template <class R>
PADDLE_OPS_INLINE Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R>
PADDLE_OPS_INLINE Complex<R> operator-(Complex<R> a, Complex<R> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class R>
PADDLE_OPS_INLINE bool operator==(Complex<R> a, Complex<R> b) {
  return a.re == b.re && a.im == b.im;
}

template <class Mask, class A>
PADDLE_OPS_INLINE A select(Mask mask, A yes, A no) {
  if constexpr (kIsComplex<A>) {
    return {mask ? yes.re : no.re, mask ? yes.im : no.im};
  } else {
    return mask ? yes : no;
  }
}

// The absolute value of a real number, and |re| + |im| of a complex one.
template <class A>
PADDLE_OPS_INLINE Real<A> magnitude(A value) {
  if constexpr (kIsComplex<A>) {
    return magnitude(value.re) + magnitude(value.im);
  } else if constexpr (std::is_floating_point_v<A>) {
    return std::fabs(value);
  } else {
    return bit_cast<A>(bit_cast<BitsOf<A>>(value) & ~bit_cast<BitsOf<A>>(constant<A>(-0.0)));
  }
}

// 1 / value. For a complex value, re^2 + im^2 must neither overflow nor underflow.
template <class A>
PADDLE_OPS_INLINE A reciprocal(A value) {
  if constexpr (kIsComplex<A>) {
    return scaled(A{value.re, -value.im}, reciprocal(value.re * value.re + value.im * value.im));
  } else {
    return 1 / value;
  }
}

// value / by, with the same limit on a complex `by`. Unlike a product with the reciprocal, this
// gives exactly 1 for equal numbers.
template <class A>
PADDLE_OPS_INLINE A divided(A value, A by) {
  if constexpr (kIsComplex<A>) {
    const A top = value * conjugate_if(true, by);
    const Real<A> bottom = (by * conjugate_if(true, by)).re;
    return {top.re / bottom, top.im / bottom};
  } else {
    return value / by;
  }
}

template <class R>
PADDLE_OPS_INLINE R square_root(R value) {
  if constexpr (std::is_floating_point_v<R>) {
    return std::sqrt(value);
  } else {
    for (size_t i = 0; i < sizeof value / sizeof value[0]; ++i) value[i] = std::sqrt(value[i]);
    return value;
  }
}

// The binary exponent of a positive, normal number.
template <class R>
PADDLE_OPS_INLINE BitsOf<R> exponent_of(R value) {
  return (bit_cast<BitsOf<R>>(value) >> kFractionBits<R>)-kExponentBias<R>;
}

// 2^exponent, which must be a normal number.
template <class R>
PADDLE_OPS_INLINE R power_of_two(BitsOf<R> exponent) {
  constexpr int field = 2 * kExponentBias<R> + 1;
  return bit_cast<R>(((exponent + kExponentBias<R>)&field) << kFractionBits<R>);
}

// Converts an integer of up to 2^22 exactly, by its bits: AVX2 cannot convert 64-bit integers.
template <class R>
PADDLE_OPS_INLINE R to_float(BitsOf<R> integer) {
  const R shift = constant<R>(kIsSingle<R> ? 0x1.8p23 : 0x1.8p52);
  return bit_cast<R>(bit_cast<BitsOf<R>>(shift) + integer) - shift;
}

// The reverse, for the magnitude of a whole number of that size.
template <class R>
PADDLE_OPS_INLINE BitsOf<R> to_integer(R whole) {
  const R shift = constant<R>(kIsSingle<R> ? 0x1.8p23 : 0x1.8p52);
  return bit_cast<BitsOf<R>>(magnitude(whole) + shift) - bit_cast<BitsOf<R>>(shift);
}

}  // namespace paddle_ops
