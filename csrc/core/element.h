// The C++ type that stores each dtype, and the type that arithmetic on it is done in.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/inline.h"

namespace paddle_ops {

struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
// R is a number, or a SIMD vector of numbers.
template <class R>
struct PADDLE_OPS_DEVICE_ALIGN(2 * sizeof(R)) Complex {
  R re, im;
};

template <class T>
struct ElementTraits {
  using Real = T;
  using Acc = T;
};
template <>
struct ElementTraits<Half> {
  using Real = Half;
  using Acc = float;
};
template <>
struct ElementTraits<BFloat16> {
  using Real = BFloat16;
  using Acc = float;
};
template <class R>
struct ElementTraits<Complex<R>> {
  using Real = R;
  using Acc = Complex<R>;
};

template <class T>
using Real = typename ElementTraits<T>::Real;
// The accumulator type, in which arithmetic on T is done: float for 16-bit floats, and otherwise T.
template <class T>
using Acc = typename ElementTraits<T>::Acc;
template <class T>
constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;
template <class T>
constexpr int kParts = kIsComplex<T> ? 2 : 1;

template <class R>
PADDLE_OPS_INLINE Complex<R> operator+(Complex<R> a, Complex<R> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class T>
PADDLE_OPS_INLINE T conjugate_if([[maybe_unused]] bool wanted, T value) {
  if constexpr (kIsComplex<T>) {
    if (wanted) value.im = -value.im;
  }
  return value;
}

template <class T>
PADDLE_OPS_INLINE T conjugate(T value) {
  return conjugate_if(true, value);
}

template <class T, class Factor>
PADDLE_OPS_INLINE T scaled(T value, Factor factor) {
  if constexpr (kIsComplex<T>) {
    return {value.re * factor, value.im * factor};
  } else {
    return value * factor;
  }
}

}  // namespace paddle_ops
