// Moving runs of elements between global and shared memory, 16 bytes at a time. Both ends must be
// aligned to that.
#pragma once

#include "cuda/values.cuh"

namespace paddle_ops::cuda {

// The elements in a 16-byte access.
template <class T>
constexpr int kWidest = 16 / sizeof(T);

#ifdef __CUDACC__

// Starts a copy of 16 bytes into shared memory. Before sm_80, it is finished at once.
template <class T>
__device__ __forceinline__ void start_fetch_pack(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
  const unsigned place = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(place), "l"(from) : "memory");
#else
  store_pack(to, load_pack<kWidest<T> >(from));
#endif
}

// The same for its first `count` elements, which are all that it reads. The rest become zero.
template <class T>
__device__ __forceinline__ void start_fetch_pack(T* to, const T* from, int count) {
#if __CUDA_ARCH__ >= 800
  const unsigned place = __cvta_generic_to_shared(to), bytes = count * sizeof(T);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(place), "l"(from), "r"(bytes)
               : "memory");
#else
  if (count == kWidest<T>) return start_fetch_pack(to, from);
  for (int e = 0; e < kWidest<T>; ++e) to[e] = e < count ? from[e] : T{};
#endif
}

// Copies 16 bytes from shared to global memory. Left to itself, the compiler may store four words.
template <class T>
__device__ __forceinline__ void deliver_pack(T* to, const T* from) {
#ifdef __CUDA_ARCH__
  const auto [a, b, c, d] = load_pack<4>(reinterpret_cast<const uint32_t*>(from)).of;
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(to), "r"(a), "r"(b), "r"(c), "r"(d));
#else
  store_pack(to, load_pack<kWidest<T> >(from));
#endif
}

// Starts an asynchronous copy of Count elements, or of zeros if `exists` is false. This needs
// sm_80. Only a copy of 16 bytes can bypass L1.
template <int Count, bool ThroughL1, class T>
__device__ __forceinline__ void start_fetch_or_clear(T* to, const T* from, bool exists) {
  constexpr int size = Count * sizeof(T);
  const unsigned place = __cvta_generic_to_shared(to), bytes = exists ? size : 0;
#define PADDLE_OPS_FETCH(level)                                       \
  asm volatile("cp.async." level ".shared.global [%0], [%1], %2, %3;" \
               :                                                      \
               : "r"(place), "l"(from), "n"(size), "r"(bytes)         \
               : "memory")
  if constexpr (ThroughL1 || size < 16) {
    PADDLE_OPS_FETCH("ca");
  } else {
    PADDLE_OPS_FETCH("cg");
  }
#undef PADDLE_OPS_FETCH
}

// The elements have arrived once every thread has called this, and they have then synchronised.
__device__ __forceinline__ void finish_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

#endif

}  // namespace paddle_ops::cuda
