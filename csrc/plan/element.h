// The element types, as every back end stores them and computes with them.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <utility>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define PADDLE_OPS_INLINE __host__ __device__ __forceinline__
#define PADDLE_OPS_DEVICE_ALIGN(bytes) alignas(bytes)
#else
#define PADDLE_OPS_INLINE inline __attribute__((always_inline))
#define PADDLE_OPS_DEVICE_ALIGN(bytes)
#endif

namespace paddle_ops {

enum class DType { int32, int64, float16, bfloat16, float32, float64, complex64, complex128 };

struct DTypeInfo {
  const char* name;
  int bytes;
};

inline DTypeInfo info(DType dtype) {
  static constexpr DTypeInfo kTable[] = {{"int32", 4},     {"int64", 8},      {"float16", 2},
                                         {"bfloat16", 2},  {"float32", 4},    {"float64", 8},
                                         {"complex64", 8}, {"complex128", 16}};
  return kTable[static_cast<int>(dtype)];
}

inline bool is_integer(DType dtype) { return dtype < DType::float16; }
inline bool is_real_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
}
inline bool is_16_bit_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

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
// The type that arithmetic on T is done in.
template <class T>
using Acc = typename ElementTraits<T>::Acc;
template <class T>
constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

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
  return __half2float(__ushort_as_half(value.bits));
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
#ifdef __CUDA_ARCH__
  return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
  const uint32_t bits = bit_cast<uint32_t>(value);
  return {
      static_cast<uint16_t>(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}

template <>
PADDLE_OPS_INLINE Half narrow<Half>(float value) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(value))};
#else
  const uint32_t bits = bit_cast<uint32_t>(value) & 0x7fffffffu;
  uint32_t half = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // Adding 0.5 leaves a subnormal half's bits, rounded, at the end of the mantissa.
  if (bits < 0x38800000u) half = bit_cast<uint32_t>(bit_cast<float>(bits) + 0.5f) - 0x3f000000u;
  if (bits >= 0x47800000u) half = bits > 0x7f800000u ? 0x7e00 : 0x7c00;
  return {static_cast<uint16_t>(half | (bit_cast<uint32_t>(value) >> 16 & 0x8000))};
#endif
}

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

template <class T, class Factor>
PADDLE_OPS_INLINE T scaled(T value, Factor factor) {
  if constexpr (kIsComplex<T>) {
    return {value.re * factor, value.im * factor};
  } else {
    return value * factor;
  }
}

// A scale factor in T's arithmetic; negative integers wrap.
template <class T>
Real<Acc<T>> factor_for(double alpha) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int64_t>(alpha));
  } else {
    return static_cast<Real<Acc<T>>>(alpha);
  }
}

// Adds up the parts of a long sum, in double precision where the parts are single.
template <class A>
struct Total {
  std::conditional_t<std::is_same_v<A, float>, double, A> sum;
  PADDLE_OPS_INLINE void add(A part) { sum += part; }
  PADDLE_OPS_INLINE A value() const { return static_cast<A>(sum); }
};
template <class R>
struct Total<Complex<R>> {
  Total<R> re, im;
  PADDLE_OPS_INLINE void add(Complex<R> part) { re.add(part.re), im.add(part.im); }
  PADDLE_OPS_INLINE Complex<R> value() const { return {re.value(), im.value()}; }
};

// Calls visit(std::integral_constant<int, i>) for i from 0 to Count - 1.
template <class Visit, int... I>
PADDLE_OPS_INLINE void unroll(Visit&& visit, std::integer_sequence<int, I...>) {
  (visit(std::integral_constant<int, I>{}), ...);
}
template <int Count, class Visit>
PADDLE_OPS_INLINE void unroll(Visit&& visit) {
  unroll(visit, std::make_integer_sequence<int, Count>{});
}

// Calls visit(std::integral_constant<int, value>), for a value from 1 to Largest.
template <int Largest, class Visit>
PADDLE_OPS_INLINE void with_constant(int64_t value, Visit&& visit) {
  if constexpr (Largest > 1) {
    if (value < Largest) return with_constant<Largest - 1>(value, visit);
  }
  visit(std::integral_constant<int, Largest>{});
}

// Calls visit(T{}) for the element type T of a dtype. Integers are unsigned, so that they wrap.
template <class Visit>
void visit_element(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::int32:
      return visit(uint32_t{});
    case DType::int64:
      return visit(uint64_t{});
    case DType::float16:
      return visit(Half{});
    case DType::bfloat16:
      return visit(BFloat16{});
    case DType::float32:
      return visit(float{});
    case DType::float64:
      return visit(double{});
    case DType::complex64:
      return visit(Complex<float>{});
    case DType::complex128:
      return visit(Complex<double>{});
  }
}

}  // namespace paddle_ops
