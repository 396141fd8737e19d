// The product of a factorisation's pivots, with its exponent kept apart so that it cannot overflow.
#pragma once

#include "math/linalg/elementary.h"

namespace paddle_ops {

// The fast kernels do not scale their input. They accept a matrix only if every pivot is safe: its
// square and its reciprocal are normal numbers. Any other matrix goes to the fallback in
// careful_lu.h. A zero pivot is not safe, and a NaN or an infinity anywhere ends up in a pivot.
template <class R>
PADDLE_OPS_INLINE auto is_safe_pivot(R size) {
  constexpr double largest = kIsSingle<R> ? 0x1p60 : 0x1p500;
  return (size >= constant<R>(1 / largest)) & (size <= constant<R>(largest));
}

// The smallest and largest magnitude among one matrix's pivots. A NaN is ignored here, so callers
// look for it in the pivots' product.
template <class R>
struct PivotRange {
  R smallest = constant<R>(FloatLimits<R>::max()), largest{};

  PADDLE_OPS_INLINE void include(R size) {
    smallest = size < smallest ? size : smallest, largest = size > largest ? size : largest;
  }
  PADDLE_OPS_INLINE auto is_safe() const {
    return is_safe_pivot(smallest) & is_safe_pivot(largest);
  }

  // Whether the smallest pivot could be mere rounding error. A row that is a multiple of another
  // leaves such a pivot, and not always an exact zero.
  PADDLE_OPS_INLINE auto may_be_noise() const {
    return smallest < largest * constant<R>(64 * FloatLimits<R>::epsilon());
  }
};

template <class A>
struct Determinant {
  using R = Real<A>;

  A mantissa = constant<A>(1);  // of a magnitude from 1 to 2
  BitsOf<R> exponent{};

  PADDLE_OPS_INLINE void multiply(A safe_pivot) {
    mantissa = mantissa * safe_pivot;
    const BitsOf<R> excess = exponent_of(magnitude(mantissa));
    mantissa = scaled(mantissa, power_of_two<R>(-excess));
    exponent += excess;
  }

  template <class Mask>
  PADDLE_OPS_INLINE void negate_if(Mask mask) {
    mantissa = select(mask, -mantissa, mantissa);
  }

  PADDLE_OPS_INLINE A sign() const {
    if constexpr (kIsComplex<A>) {
      return {mantissa.re / modulus(), mantissa.im / modulus()};
    } else {
      return select(mantissa < 0, constant<A>(-1), constant<A>(1));
    }
  }

  // log |determinant|.
  PADDLE_OPS_INLINE R logarithm() const { return logarithm_of(modulus(), exponent); }

  PADDLE_OPS_INLINE auto is_normal() const {
    return (exponent > 1 - kExponentBias<R>)&(exponent < kExponentBias<R>);
  }

  PADDLE_OPS_INLINE A value() const {
    const BitsOf<R> most = BitsOf<R>{} + 2 * (kExponentBias<R> - 1);
    const BitsOf<R> held = exponent > most ? most : exponent < -most ? -most : exponent;
    return scaled(scaled(mantissa, power_of_two<R>(held >> 1)),
                  power_of_two<R>(held - (held >> 1)));
  }

 private:
  PADDLE_OPS_INLINE R modulus() const {
    if constexpr (kIsComplex<A>) {
      return square_root(mantissa.re * mantissa.re + mantissa.im * mantissa.im);
    } else {
      return magnitude(mantissa);
    }
  }
};

}  // namespace paddle_ops
