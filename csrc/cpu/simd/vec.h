// The vector type that every CPU kernel is written over. It is the compiler's own, so arithmetic,
// comparison, `mask ? a : b` and indexing need no code; an isa_*.h header supplies the rest.
#pragma once

#include <algorithm>
#include <utility>

#include "core/element.h"
#include "core/rounding.h"
#include "core/unroll.h"

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#include "cpu/simd/isa_avx512.h"
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include "cpu/simd/isa_avx2.h"
#elif defined(__aarch64__) && !defined(PADDLE_OPS_SCALAR)
#include "arm/isa_neon.h"
#else
#include "cpu/simd/isa_scalar.h"
#endif

// Marks a function that holds inner loops: every call and lambda in it is inlined, so that its
// state stays in registers, and it is itself compiled only once.
#define PADDLE_OPS_KERNEL __attribute__((flatten, noinline))

namespace paddle_ops::cpu {

// The instruction set's operations. Naming them through T delays the lookup, so that the scalar
// build can leave them undefined.
template <class T>
using Simd = std::enable_if_t<(sizeof(T) > 0), isa::Simd>;

template <class T>
constexpr int kLanes = std::max<int>(1, isa::kVectorBytes / sizeof(Real<Acc<T>>));

template <class Number, int Lanes>
struct VectorOf {
  typedef Number type __attribute__((vector_size(Lanes * sizeof(Number))));
};
template <class Number>
using Vec = typename VectorOf<Number, kLanes<Number>>::type;

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr int kLanesIn = sizeof(V) / sizeof(LaneOf<V>);
// What comparing two vectors gives: integer lanes of all ones or all zeros.
template <class V>
using MaskOf = decltype(std::declval<V>() < std::declval<V>());

// kLanes<T> elements, ready for arithmetic: 16-bit floats are widened to float32, and complex
// numbers are split into a vector of real parts and one of imaginary parts.
template <class T>
using Wide = std::conditional_t<kIsComplex<T>, Complex<Vec<Real<Acc<T>>>>, Vec<Real<Acc<T>>>>;

template <class A>
PADDLE_OPS_INLINE Wide<A> splat(A value) {
  if constexpr (kIsComplex<A>) {
    return {splat(value.re), splat(value.im)};
  } else {
    return value - Vec<A>{};
  }
}

template <class W>
PADDLE_OPS_INLINE auto get_lane(const W& wide, int lane) {
  if constexpr (kIsComplex<W>) {
    return Complex<LaneOf<Real<W>>>{wide.re[lane], wide.im[lane]};
  } else {
    return static_cast<LaneOf<W>>(wide[lane]);
  }
}

template <class W, class A>
PADDLE_OPS_INLINE void set_lane(W& wide, int lane, A value) {
  if constexpr (kIsComplex<W>) {
    wide.re[lane] = value.re, wide.im[lane] = value.im;
  } else {
    wide[lane] = value;
  }
}

// c - a * b.
template <class V>
PADDLE_OPS_INLINE V multiply_subtract(V a, V b, V c) {
  if constexpr (isa::kVectorBytes) {
    return Simd<V>::fused_negative(a, b, c);
  } else {
    return c - a * b;
  }
}

// a * b + c. Every kernel builds its sums from this, in the order of k, so that a small product
// has the same bits whichever kernel computes it.
template <class W>
PADDLE_OPS_INLINE W multiply_add(W a, W b, W c) {
  if constexpr (kIsComplex<W>) {
    return {multiply_subtract(a.im, b.im, multiply_add(a.re, b.re, c.re)),
            multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
  } else if constexpr (isa::kVectorBytes && std::is_floating_point_v<LaneOf<W>>) {
    return Simd<W>::fused(a, b, c);
  } else {
    return a * b + c;
  }
}

template <class Mask>
PADDLE_OPS_INLINE bool any(Mask mask) {
  if constexpr (isa::kVectorBytes) {
    return Simd<Mask>::any(bit_cast<typename Simd<Mask>::Bits>(mask));
  } else {
    // After a branch on a one-lane mask, GCC 12 miscompiles its later uses. This hides the link.
    int64_t lane = mask[0];
    asm("" : "+r"(lane));
    return lane;
  }
}

// Lane i of the result is lane Pick::source(i, lanes) of a followed by b.
template <class Pick, class V, int... I>
PADDLE_OPS_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick::source(I, sizeof...(I))...);
#else
  return __builtin_shuffle(a, b, MaskOf<V>{Pick::source(I, sizeof...(I))...});
#endif
}
template <class Pick, class V>
PADDLE_OPS_INLINE V shuffle(V a, V b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, kLanesIn<V>>{});
}

// Interleaves the first or second halves of a and b, within each span of lanes.
template <int Span, int Half>
struct Zip {
  static constexpr int source(int i, int lanes) {
    return i / Span * Span + Half * Span / 2 + i % Span / 2 + i % 2 * lanes;
  }
};
// Within each span of lanes: every second unit of a, and then of b.
template <int Parity, int Unit, int Span>
struct Unzip {
  static constexpr int source(int i, int lanes) {
    const int half = i % Span / (Span / 2), place = i % (Span / 2);
    return half * lanes + i / Span * Span + (place / Unit * 2 + Parity) * Unit + place % Unit;
  }
};
struct SwapMiddleOfFour {
  static constexpr int source(int i, int) { return i / 2 + i % 2 * 2; }
};
template <int Distance>
struct Exchange {
  static constexpr int source(int i, int) { return i ^ Distance; }
};

// Every second lane of a, and then of b. AVX2 does it in two shuffles here; left to itself, the
// compiler would permute a and b separately.
template <int Parity, class V>
PADDLE_OPS_INLINE V unzip(V a, V b) {
  if constexpr (sizeof(V) == 32) {
    using Quarters = typename VectorOf<double, sizeof(V) / 8>::type;
    const auto mixed = bit_cast<Quarters>(shuffle<Unzip<Parity, 1, kLanesIn<V> / 2>>(a, b));
    return bit_cast<V>(shuffle<SwapMiddleOfFour>(mixed, mixed));
  } else {
    return shuffle<Unzip<Parity, 1, kLanesIn<V>>>(a, b);
  }
}

// Every lane of the result holds the combination of all lanes.
template <class V, class Combine>
PADDLE_OPS_INLINE V combine_lanes(V vector, Combine combine) {
  unroll<4>([&](auto step) {
    constexpr int distance = kLanes<LaneOf<V>> >> (step + 1);
    if constexpr (distance > 0)
      vector = combine(vector, shuffle<Exchange<distance>>(vector, vector));
  });
  return vector;
}

template <class W>
PADDLE_OPS_INLINE auto sum_lanes(W wide) {
  if constexpr (kIsComplex<W>) {
    return Complex<LaneOf<Real<W>>>{sum_lanes(wide.re), sum_lanes(wide.im)};
  } else {
    return get_lane(combine_lanes(wide, [](W a, W b) { return a + b; }), 0);
  }
}

// ---- Conversion between a vector of floats and the same number of 16-bit floats.

template <class T>
PADDLE_OPS_INLINE Wide<T> widen_vector(typename Simd<T>::Halves halves) {
  if constexpr (std::is_same_v<T, Half>) {
    return Simd<T>::from_float16(halves);
  } else {
    return bit_cast<Wide<T>>(bit_cast<Vec<uint32_t>>(Simd<T>::extend(halves)) << 16);
  }
}

template <class T>
PADDLE_OPS_INLINE auto narrow_vector(Wide<T> wide) {
  if constexpr (std::is_same_v<T, Half>) {
    return Simd<T>::to_float16(wide);
  } else {
    const auto bits = bit_cast<Vec<uint32_t>>(wide);
    const auto rounded = wide != wide ? splat(0x7fc0u) : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return Simd<T>::truncate(bit_cast<typename Simd<T>::Bits>(rounded));
  }
}

// ---- Contiguous elements, at any alignment.

template <class V>
PADDLE_OPS_INLINE V load_bytes(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
PADDLE_OPS_INLINE Wide<T> load(const T* from) {
  if constexpr (kLanes<T> == 1) {
    return splat(widen(*from));
  } else if constexpr (kIsComplex<T>) {
    const auto low = load(&from->re), high = load(&from->re + kLanes<T>);
    return {unzip<0>(low, high), unzip<1>(low, high)};
  } else if constexpr (sizeof(T) == 2) {
    return widen_vector<T>(load_bytes<typename Simd<T>::Halves>(from));
  } else {
    return load_bytes<Wide<T>>(from);
  }
}

template <class T>
PADDLE_OPS_INLINE void store(T* to, Wide<T> wide) {
  if constexpr (kLanes<T> == 1) {
    *to = narrow<T>(get_lane(wide, 0));
  } else if constexpr (kIsComplex<T>) {
    store(&to->re, shuffle<Zip<kLanes<T>, 0>>(wide.re, wide.im));
    store(&to->re + kLanes<T>, shuffle<Zip<kLanes<T>, 1>>(wide.re, wide.im));
  } else if constexpr (sizeof(T) == 2) {
    const auto halves = narrow_vector<T>(wide);
    std::memcpy(to, &halves, sizeof halves);
  } else {
    std::memcpy(to, &wide, sizeof wide);
  }
}

// Loads fewer than kLanes<T> elements; the other lanes are zero.
template <class T>
PADDLE_OPS_INLINE Wide<T> load(const T* from, int count) {
  constexpr int lanes = kLanes<T>;
  if constexpr (lanes == 1) {
    return count ? load(from) : Wide<T>{};
  } else if constexpr (kIsComplex<T>) {
    const bool both = 2 * count >= lanes;
    const auto rest = load(&from->re + both * lanes, 2 * count - both * lanes);
    const auto low = both ? load(&from->re) : rest, high = both ? rest : decltype(rest){};
    return {unzip<0>(low, high), unzip<1>(low, high)};
  } else if constexpr (sizeof(T) == 2) {
    const auto pairs = Simd<T>::load_first(from, count / 2);
    const Wide<T> even = widen_vector<T>(load_bytes<typename Simd<T>::Halves>(&pairs));
    if (count % 2 == 0) return even;
    MaskOf<Wide<T>> lane;
    unroll<lanes>([&](int i) { lane[i] = i; });
    return lane == count - 1 ? splat(widen(from[count - 1])) : even;
  } else if constexpr (sizeof(T) == 1) {
    Wide<T> bytes{};
    std::memcpy(&bytes, from, count);
    return bytes;
  } else {
    return bit_cast<Wide<T>>(Simd<T>::load_first(from, count * (sizeof(T) / 4)));
  }
}

// Stores fewer than kLanes<T> elements.
template <class T>
PADDLE_OPS_INLINE void store(T* to, Wide<T> wide, int count) {
  constexpr int lanes = kLanes<T>;
  if constexpr (lanes == 1) {
    if (count) store(to, wide);
  } else if constexpr (kIsComplex<T>) {
    const auto low = shuffle<Zip<lanes, 0>>(wide.re, wide.im);
    if (2 * count < lanes) return store(&to->re, low, 2 * count);
    store(&to->re, low);
    store(&to->re + lanes, shuffle<Zip<lanes, 1>>(wide.re, wide.im), 2 * count - lanes);
  } else if constexpr (sizeof(T) == 2) {
    const auto halves = narrow_vector<T>(wide);
    Simd<T>::store_first(to, Simd<T>::as_low_half(halves), count / 2);
    if (count % 2) to[count - 1] = reinterpret_cast<const T*>(&halves)[count - 1];
  } else {
    static_assert(sizeof(T) % 4 == 0);
    Simd<T>::store_first(to, bit_cast<typename Simd<T>::Bits>(wide), count * (sizeof(T) / 4));
  }
}

// Passed in place of a count of lanes, to say at compile time that all of them are used.
struct AllLanes {};

// Calls visit(i, used) for vectors that cover `length` elements; load and store take `used`.
template <class T, class Visit>
PADDLE_OPS_INLINE void for_each_vector(int64_t length, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes<T> <= length; i += kLanes<T>) visit(i, AllLanes{});
  if (kLanes<T> > 1 && i < length) visit(i, static_cast<int>(length - i));
}

template <class T>
PADDLE_OPS_INLINE Wide<T> load(const T* from, AllLanes) {
  return load(from);
}

template <class T>
PADDLE_OPS_INLINE void store(T* to, Wide<T> wide, AllLanes) {
  store(to, wide);
}

}  // namespace paddle_ops::cpu
