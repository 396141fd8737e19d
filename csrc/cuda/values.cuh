// Arithmetic and wide memory accesses for every element type.
#pragma once

#include "core/rounding.h"

namespace paddle_ops::cuda {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

// Neighbouring elements that move in one access, or in several of 16 bytes if they are larger.
template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Pack {
  T of[Count];
};

#ifdef __CUDACC__

template <int Count, class T>
__device__ __forceinline__ Pack<T, Count> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, Count>*>(from);
}

template <int Count, class T>
__device__ __forceinline__ void store_pack(T* to, const Pack<T, Count>& pack) {
  *reinterpret_cast<Pack<T, Count>*>(to) = pack;
}

// A pack that stays in whole words until an element is used. The compiler would otherwise take
// narrow elements apart as they arrive, and so wait for each load in turn.
template <class T, int Count>
struct Words {
  static constexpr bool kIsWhole = Count * sizeof(T) >= 4;
  std::conditional_t<kIsWhole, Pack<uint32_t, kIsWhole ? Count * sizeof(T) / 4 : 1>, Pack<T, Count>>
      words;

  __device__ __forceinline__ T operator[](int e) const {
    if constexpr (kIsWhole && sizeof(T) < 4) {
      using Narrow = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;
      constexpr int each = 4 / sizeof(T);
      return bit_cast<T>(Narrow(words.of[e / each] >> e % each * 8 * sizeof(T)));
    } else {
      return bit_cast<Pack<T, Count>>(words).of[e];
    }
  }
};

template <int Count, class T>
__device__ __forceinline__ Words<T, Count> load_words(const T* from) {
  return *reinterpret_cast<const Words<T, Count>*>(from);
}

// Two floats, rounded to the 16-bit T, in one word.
template <class T>
__device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  if constexpr (std::is_same_v<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return narrow<T>(low).bits | uint32_t{narrow<T>(high).bits} << 16;
#endif
}

// Rounds the values to T and stores them. 16-bit floats are rounded two at a time.
template <int Count, class T>
__device__ __forceinline__ void store_narrowed(T* to, const Pack<Acc<T>, Count>& values) {
  if constexpr (std::is_same_v<T, Acc<T>>) {
    store_pack(to, values);
  } else {
    Pack<uint32_t, Count / 2> pairs;
#pragma unroll
    for (int i = 0; i < Count / 2; ++i)
      pairs.of[i] = narrow_pair<T>(values.of[2 * i], values.of[2 * i + 1]);
    store_pack(reinterpret_cast<uint32_t*>(to), pairs);
  }
}

template <class T, int Count>
__device__ __forceinline__ void unpack(const Pack<T, Count>& pack, T* to) {
#pragma unroll
  for (int i = 0; i < Count; ++i) to[i] = pack.of[i];
}

// a * b + c. Every kernel builds its sums from this, in the order of k, so that a small product
// has the same bits whichever kernel computes it.
template <class A>
__device__ __forceinline__ A multiply_add(A a, A b, A c) {
  if constexpr (kIsComplex<A>) {
    return {multiply_add(-a.im, b.im, multiply_add(a.re, b.re, c.re)),
            multiply_add(a.im, b.re, multiply_add(a.re, b.im, c.im))};
  } else if constexpr (std::is_same_v<A, float>) {
    return fmaf(a, b, c);
  } else if constexpr (std::is_same_v<A, double>) {
    return fma(a, b, c);
  } else {
    return a * b + c;
  }
}

// The value that lane (own lane XOR distance) of the warp holds.
template <class A>
__device__ __forceinline__ A exchange(A value, int distance) {
  if constexpr (kIsComplex<A>) {
    return {exchange(value.re, distance), exchange(value.im, distance)};
  } else {
    return __shfl_xor_sync(kWholeWarp, value, distance);
  }
}

// Combines the values of a warp's lanes, and gives every lane the result.
template <class A, class Combine>
__device__ __forceinline__ A across_warp(A value, Combine combine) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = combine(value, exchange(value, distance));
  return value;
}

// The value that lane `lane` holds, within each group of `lanes` neighbouring lanes.
template <class A>
__device__ __forceinline__ A from_lane(A value, int lane, int lanes) {
  if constexpr (kIsComplex<A>) {
    return {from_lane(value.re, lane, lanes), from_lane(value.im, lane, lanes)};
  } else {
    return __shfl_sync(kWholeWarp, value, lane, lanes);
  }
}

// The block's dynamic shared memory, of Grid::shared_bytes bytes.
template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

#endif

}  // namespace paddle_ops::cuda
