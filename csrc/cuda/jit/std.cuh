// The part of the standard library that our kernels use. NVRTC has none: it reads this file first,
// and every standard header is then empty.
#pragma once

// As on 64-bit Linux, since the host spells out these types in the names of kernels.
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;

namespace std {

// ---- <type_traits>

template <class T, T Value>
struct integral_constant {
  static constexpr T value = Value;
  constexpr operator T() const { return Value; }
};

template <class...>
using void_t = void;

template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;

template <bool, class Yes, class No>
struct conditional {
  using type = Yes;
};
template <class Yes, class No>
struct conditional<false, Yes, No> {
  using type = No;
};
template <bool Which, class Yes, class No>
using conditional_t = typename conditional<Which, Yes, No>::type;

template <class T>
T&& declval();

namespace detail {

template <class T>
T by_value(T);

template <class T, class... Others>
constexpr bool kIsAmong = (is_same_v<const T, const Others> || ...);

template <class Void, class F, class... Arguments>
constexpr bool kIsInvocable = false;
template <class F, class... Arguments>
constexpr bool
    kIsInvocable<void_t<decltype(declval<F>()(declval<Arguments>()...))>, F, Arguments...> = true;

}  // namespace detail

template <class T>
using decay_t = decltype(detail::by_value(declval<T>()));

template <class T>
constexpr bool is_floating_point_v = detail::kIsAmong<T, float, double>;
template <class T>
constexpr bool is_integral_v =
    detail::kIsAmong<T, bool, char, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                     uint64_t, long long, unsigned long long>;

template <class T>
using make_unsigned_t = conditional_t<
    sizeof(T) == 1, uint8_t,
    conditional_t<sizeof(T) == 2, uint16_t, conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class F, class... Arguments>
constexpr bool is_invocable_v = detail::kIsInvocable<void, F, Arguments...>;
template <class F, class... Arguments>
using invoke_result_t = decltype(declval<F>()(declval<Arguments>()...));

// ---- <utility>

template <class T, T...>
struct integer_sequence {};

namespace detail {

// Doubles a sequence at each step, so that a long one needs no deep recursion.
template <bool Odd, class T, T... I>
conditional_t<Odd, integer_sequence<T, I..., T(sizeof...(I) + I)..., T(2 * sizeof...(I))>,
              integer_sequence<T, I..., T(sizeof...(I) + I)...>>
    doubled(integer_sequence<T, I...>);

template <class T, size_t Count>
struct Sequence {
  using type = decltype(doubled<Count % 2 == 1>(typename Sequence<T, Count / 2>::type{}));
};
template <class T>
struct Sequence<T, 0> {
  using type = integer_sequence<T>;
};

}  // namespace detail

template <class T, T Count>
using make_integer_sequence = typename detail::Sequence<T, Count>::type;

template <class T>
constexpr void swap(T& a, T& b) {
  const T kept = a;
  a = b, b = kept;
}

// ---- <algorithm>

template <class T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}

// ---- <array>

template <class T, size_t Count>
struct array {
  using value_type = T;
  T elements[Count];

  constexpr size_t size() const { return Count; }
  constexpr T& operator[](size_t i) { return elements[i]; }
  constexpr const T& operator[](size_t i) const { return elements[i]; }
  constexpr T* begin() { return elements; }
  constexpr T* end() { return elements + Count; }
  constexpr const T* begin() const { return elements; }
  constexpr const T* end() const { return elements + Count; }
};

template <class Array>
constexpr size_t tuple_size_v = sizeof(Array) / sizeof(typename Array::value_type);

// ---- <functional>

#define PADDLE_OPS_RELATION(name, sign)         \
  template <class = void>                       \
  struct name {                                 \
    template <class T>                          \
    constexpr bool operator()(T a, T b) const { \
      return a sign b;                          \
    }                                           \
  }
PADDLE_OPS_RELATION(less, <);
PADDLE_OPS_RELATION(less_equal, <=);
PADDLE_OPS_RELATION(greater, >);
PADDLE_OPS_RELATION(greater_equal, >=);
#undef PADDLE_OPS_RELATION

// ---- <limits>

template <class T>
struct numeric_limits;
template <>
struct numeric_limits<float> {
  static constexpr int digits = 24, max_exponent = 128;
  static constexpr float min() { return 0x1p-126f; }
  static constexpr float max() { return 0x1.fffffep127f; }
  static constexpr float epsilon() { return 0x1p-23f; }
  static constexpr float infinity() { return __builtin_bit_cast(float, 0x7f800000); }
  static constexpr float quiet_NaN() { return __builtin_bit_cast(float, 0x7fc00000); }
};
template <>
struct numeric_limits<double> {
  static constexpr int digits = 53, max_exponent = 1024;
  static constexpr double min() { return 0x1p-1022; }
  static constexpr double max() { return 0x1.fffffffffffffp1023; }
  static constexpr double epsilon() { return 0x1p-52; }
  static constexpr double infinity() { return __builtin_bit_cast(double, 0x7ffL << 52); }
  static constexpr double quiet_NaN() { return __builtin_bit_cast(double, 0xfffL << 51); }
};

// ---- <cmath>. NVRTC has each of these for floats and for doubles.

using ::atan2, ::copysign, ::cos, ::exp, ::fabs, ::floor, ::fma, ::fmod, ::hypot, ::log, ::pow;
using ::rint, ::sin, ::sqrt, ::trunc;

}  // namespace std
