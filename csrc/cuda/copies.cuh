// Moving runs of elements between global and shared memory, 16 bytes at a time. Both ends must be
// aligned to that. Each of `threads` threads calls with its own `thread`.
#pragma once

#include "cuda/values.cuh"

namespace paddle_ops::cuda {

// The elements in a 16-byte access.
template <class T>
constexpr int kWidest = 16 / sizeof(T);

// The padding after a matrix of `size` elements in shared memory. Without it, matrices of a round
// size would all start in the same bank.
template <class T>
constexpr int gap_after(int size) {
  return size % (2 * kWidest<T>) ? 0 : kWidest<T>;
}

#ifdef __CUDACC__

// Starts a copy of 16 bytes into shared memory. Before sm_80, it is finished at once.
template <class T>
__device__ __forceinline__ void start_fetch_pack(T* to, const T* from) {
#if __CUDA_ARCH__ >= 800
  const unsigned place = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(place), "l"(from) : "memory");
#else
  store_pack(to, load_pack<kWidest<T>>(from));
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
  store_pack(to, load_pack<kWidest<T>>(from));
#endif
}

// Starts an asynchronous copy of element e to place(e), in shared memory. The elements have arrived
// once every thread has called finish_fetches(), and the threads have then synchronised.
template <class T, class Place>
__device__ __forceinline__ void start_fetch(const T* from, int count, int thread, int threads,
                                            Place place) {
  const int whole = count / kWidest<T> * kWidest<T>;
  for (int e = thread * kWidest<T>; e < whole; e += threads * kWidest<T>)
    start_fetch_pack(place(e), from + e);
  if (whole + thread < count) *place(whole + thread) = from[whole + thread];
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

__device__ __forceinline__ void finish_fetches() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Copies element e from place(e), in shared memory, to to[e].
template <class T, class Place>
__device__ __forceinline__ void deliver(T* to, int count, int thread, int threads, Place place) {
  const int whole = count / kWidest<T> * kWidest<T>;
#pragma unroll 4
  for (int e = thread * kWidest<T>; e < whole; e += threads * kWidest<T>)
    store_pack(to + e, load_pack<kWidest<T>>(place(e)));
  if (whole + thread < count) to[whole + thread] = *place(whole + thread);
}

#endif

}  // namespace paddle_ops::cuda
