// Moving runs of elements between global and shared memory, 16 bytes at a time. Both ends must be
// aligned to that. Each of `threads` threads calls with its own `thread`.
#pragma once

#include <cuda_pipeline.h>

#include "cuda/values.cuh"

namespace paddle_ops::cuda {

template <class T>
constexpr int kWidest = 16 / sizeof(T);

// In shared memory, matrices of a round size would all start in the same bank without this gap.
template <class T>
constexpr int gap_after(int size) {
  return size % (2 * kWidest<T>) ? 0 : kWidest<T>;
}

// The elements have arrived once every thread has called finish_fetches(), and they have met.
template <class T, class Place>
__device__ __forceinline__ void start_fetch(const T* from, int count, int thread, int threads,
                                            Place place) {
  const int whole = count / kWidest<T> * kWidest<T>;
  for (int e = thread * kWidest<T>; e < whole; e += threads * kWidest<T>)
    __pipeline_memcpy_async(place(e), from + e, 16);
  if (whole + thread < count) *place(whole + thread) = from[whole + thread];
}

// Count elements, or zeros if they do not exist, from sm_80 on. Only 16 bytes can pass L1 by.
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
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

// Element e comes from place(e).
template <class T, class Place>
__device__ __forceinline__ void deliver(T* to, int count, int thread, int threads, Place place) {
  const int whole = count / kWidest<T> * kWidest<T>;
#pragma unroll 4
  for (int e = thread * kWidest<T>; e < whole; e += threads * kWidest<T>)
    store_pack(to + e, load_pack<kWidest<T>>(place(e)));
  if (whole + thread < count) to[whole + thread] = *place(whole + thread);
}

}  // namespace paddle_ops::cuda
