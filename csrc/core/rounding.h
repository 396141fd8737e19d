// Converting between a stored element and the type of its arithmetic.
#pragma once

#include <cstring>

#include "core/element.h"

namespace paddle_ops {

template <class To, class From>
PADDLE_OPS_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <class T>
PADDLE_OPS_INLINE T widen(T value) {
  return value;
}

PADDLE_OPS_INLINE float widen(BFloat16 value) {
  return bit_cast<float>(uint32_t{value.bits} << 16);
}

PADDLE_OPS_INLINE float widen(Half value) {
#if defined(__CUDA_ARCH__)
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#elif defined(__F16C__)
  using Shorts = short __attribute__((vector_size(16)));
  return __builtin_ia32_vcvtph2ps(Shorts{static_cast<short>(value.bits)})[0];
#else
  const uint32_t magnitude = value.bits & 0x7fffu, sign = uint32_t{value.bits & 0x8000u} << 16;
  uint32_t bits = (magnitude << 13) + (112u << 23);
  if (magnitude >= 0x7c00u) bits |= 0x7f800000u;
  if (magnitude < 0x0400u) bits = bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return bit_cast<float>(bits | sign);
#endif
}

// Rounds to the nearest T, ties to even.
template <class T>
PADDLE_OPS_INLINE T narrow(Acc<T> value) {
  return value;
}

template <>
PADDLE_OPS_INLINE BFloat16 narrow<BFloat16>(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return {bits};
#else
  const uint32_t bits = bit_cast<uint32_t>(value);
  return {
      static_cast<uint16_t>(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}

template <>
PADDLE_OPS_INLINE Half narrow<Half>(float value) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return {bits};
#else
  const uint32_t bits = bit_cast<uint32_t>(value) & 0x7fffffffu;
  uint32_t half = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // Adding 0.5 leaves a subnormal half's bits, rounded, at the end of the mantissa.
  if (bits < 0x38800000u) half = bit_cast<uint32_t>(bit_cast<float>(bits) + 0.5f) - 0x3f000000u;
  if (bits >= 0x47800000u) half = bits > 0x7f800000u ? 0x7e00 : 0x7c00;
  return {static_cast<uint16_t>(half | (bit_cast<uint32_t>(value) >> 16 & 0x8000))};
#endif
}

}  // namespace paddle_ops
