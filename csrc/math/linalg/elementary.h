// The logarithm and the exponential, for numbers and for vectors of them.
#pragma once

#include "core/number.h"

namespace paddle_ops {
namespace elementary {

// log(2) in two parts, the first of which multiplies an exponent exactly.
constexpr double kLogTwoHigh = 0.693359375, kLogTwoLow = -2.1219444005469058e-4;

// 1/First + fourth/(First + 4) + ..., as far as R's precision.
template <int First, class R>
PADDLE_OPS_INLINE R every_other([[maybe_unused]] R fourth) {
  if constexpr (First + 4 > (kIsSingle<R> ? 9 : 21)) {
    return constant<R>(1.0 / First);
  } else {
    return constant<R>(1.0 / First) + fourth * every_other<First + 4>(fourth);
  }
}

// (atanh(z) - z) / z^3, from z^2, for |z| up to 0.172. Its two halves are added up side by side.
template <class R>
PADDLE_OPS_INLINE R rest_of_atanh(R square) {
  return every_other<3>(square * square) + square * every_other<5>(square * square);
}

// (exp(x) - 1) / x, for |x| up to 0.35.
template <int Term = 2, class R>
PADDLE_OPS_INLINE R growth_rate([[maybe_unused]] R x) {
  if constexpr (Term > (kIsSingle<R> ? 8 : 14)) {
    return constant<R>(1);
  } else {
    return 1 + x * constant<R>(1.0 / Term) * growth_rate<Term + 1>(x);
  }
}

}  // namespace elementary

// log(mantissa * 2^exponent), for a mantissa from 0.7 to 2.
template <class R>
PADDLE_OPS_INLINE R logarithm_of(R mantissa, BitsOf<R> exponent) {
  using namespace elementary;
  const auto halve = mantissa > constant<R>(1.4142135623730951);
  const R near_one = select(halve, mantissa / 2, mantissa);
  const R twos = to_float<R>(select(halve, exponent + 1, exponent));
  const R z = (near_one - 1) / (near_one + 1), square = z * z;  // log(near_one) = 2 atanh(z)
  const R rest = 2 * (z + z * square * rest_of_atanh(square));
  return twos * constant<R>(kLogTwoHigh) + (twos * constant<R>(kLogTwoLow) + rest);
}

// For a positive, normal number in all but the highest octave.
template <class R>
PADDLE_OPS_INLINE R logarithm_of(R x) {
  return logarithm_of(x * power_of_two<R>(-exponent_of(x)), exponent_of(x));
}

template <class R>
PADDLE_OPS_INLINE R exponential_of(R x) {
  using namespace elementary;
  const R most = constant<R>(kIsSingle<R> ? 170 : 1400);  // far into overflow, or underflow
  x = select(x > most, most, select(x < -most, -most, x));
  const R shift = constant<R>(kIsSingle<R> ? 0x1.8p23 : 0x1.8p52);  // adding it rounds
  const R twos = (x * constant<R>(1.4426950408889634) + shift) - shift;
  const R rest = x - twos * constant<R>(kLogTwoHigh) - twos * constant<R>(kLogTwoLow);
  const BitsOf<R> count = to_integer(twos), half = count >> 1;
  const auto power = [&](BitsOf<R> part) { return power_of_two<R>(select(x < R{}, -part, part)); };
  return (1 + rest * growth_rate(rest)) * power(half) * power(count - half);
}

// The divided differences (f(a) - f(b)) / (a - b), which hold as a approaches b.

template <class R>
PADDLE_OPS_INLINE R slope_of_logarithm(R a, R b) {
  const R inverse = 1 / (a + b), z = (a - b) * inverse, square = z * z;
  const R near = 2 * inverse * (1 + square * elementary::rest_of_atanh(square));
  return select(magnitude(z) > constant<R>(0.17), logarithm_of(a / b) / (a - b), near);
}

template <class R>
PADDLE_OPS_INLINE R slope_of_exponential(R a, R b, R of_a, R of_b) {
  const R near = of_b * elementary::growth_rate(a - b);
  return select(magnitude(a - b) > constant<R>(0.35), (of_a - of_b) / (a - b), near);
}

}  // namespace paddle_ops
