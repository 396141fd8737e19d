// Exact scaling by powers of two, of real or complex doubles anywhere in their range.
#pragma once

#include "core/number.h"

namespace paddle_ops {

// A in double precision.
template <class A>
using Doubled = std::conditional_t<kIsComplex<A>, Complex<double>, double>;

// Stands for the exponent of zero. It stays below every true exponent when a few are added to it.
constexpr int kNoExponent = -(1 << 20);

template <class D>
PADDLE_OPS_INLINE bool is_finite(D value) {
  return magnitude(scaled(value, 0.0)) == 0;
}

// The binary exponent of a finite value; for a complex one, that of its larger part.
template <class D>
PADDLE_OPS_INLINE int binary_exponent(D value) {
  double size = std::fabs(real_part(value));
  if constexpr (kIsComplex<D>) size = std::max(size, std::fabs(value.im));
  if (size >= 0x1p-1022) return exponent_of(size);
  return size == 0 ? kNoExponent : exponent_of(size * 0x1p64) - 64;
}

template <class D>
PADDLE_OPS_INLINE D times_power_of_two(D value, int64_t power) {
  if (power >= -1022 && power <= 1023) return scaled(value, power_of_two<double>(power));
  // Three steps take any number to 0 or infinity.
  for (int left = 3; left; --left) {
    const int64_t step = power < -1022 ? -1022 : power > 1023 ? 1023 : power;
    value = scaled(value, power_of_two<double>(step)), power -= step;
  }
  return value;
}

}  // namespace paddle_ops
