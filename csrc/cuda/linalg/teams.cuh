// A GPU's Teams: a lone thread, or some neighbouring threads of a warp. See math/linalg/team.h.
#pragma once

#include "cuda/linalg/division.cuh"
#include "cuda/linalg/rows_in_registers.cuh"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

struct TeamBase {
  bool is_second_try;

  static __device__ __forceinline__ bool any(bool flag) { return flag; }
  template <class A>
  static __device__ __forceinline__ A multiply_add(A a, A b, A c) {
    return cuda::multiply_add(a, b, c);
  }
  // Refining would turn an infinite quotient into NaN.
  template <class A>
  static __device__ __forceinline__ A divide(A value, A by, A inverse) {
    const A refined = divided_by_inverse(value, by, inverse);
    return kIsComplex<A> || refined == refined ? refined : value * inverse;
  }
  static __device__ __forceinline__ float inverse_root(float value) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
  }
  // The hardware's guess has 20 bits, and one step of Halley's method triples them.
  static __device__ __forceinline__ double inverse_root(double value) {
    double guess;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(value));
    const double error = multiply_add(-value * guess, guess, 1.0);
    return multiply_add(guess * error, multiply_add(0.375, error, 0.5), guess);
  }
  template <class R>
  static __device__ __forceinline__ R root(R value) {
    return value * inverse_root(value);
  }
};

// Every loop is unrolled, and no index depends on data, so that its matrices can be registers.
template <class A>
struct LoneThread : TeamBase {
  using Rows = linalg::RowsInPlace<LoneThread, A>;
  static constexpr bool kIsAlone = true;

  template <class Visit>
  static __device__ __forceinline__ void loop(int first, int last, Visit visit) {
#pragma unroll
    for (int i = first; i < last; ++i) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void share(int first, int last, Visit visit) {
    loop(first, last, visit);
  }
  template <class Visit>
  static __device__ __forceinline__ void steps(int count, Visit visit) {
    loop(0, count, visit);
  }
  template <class Visit>
  static __device__ __forceinline__ void runs(int first, int last, Visit visit) {
    loop(first, last, [&](int i) { visit(i, std::integral_constant<int, 1>{}); });
  }
  template <class Visit>
  static __device__ __forceinline__ void share_runs(int first, int last, Visit visit) {
    runs(first, last, visit);
  }
  template <class Index, class Visit>
  static __device__ __forceinline__ void choices(Index index, int first, int last, Visit visit) {
    loop(first, last, [&](int i) { visit(i, int(index) == i); });
  }
  static __device__ __forceinline__ void sync() {}
  static __device__ __forceinline__ bool anyone(bool flag) { return flag; }
  template <class V>
  static __device__ __forceinline__ V sum(V value) {
    return value;
  }
  template <class V>
  static __device__ __forceinline__ V largest(V value) {
    return value;
  }
};

// Its matrices are in shared memory. If HeldRows is not 0, an elimination has that many rows, and
// the team HeldSize members, which hold them in registers.
template <class A, int HeldRows = 0, int HeldSize = 1>
struct WarpTeam : TeamBase {
  using Rows = std::conditional_t<HeldRows == 0, linalg::RowsInPlace<WarpTeam, A>,
                                  RowsInRegisters<WarpTeam, A, HeldRows, HeldSize>>;
  static constexpr bool kIsAlone = false;

  int member, size;

  template <class Visit>
  static __device__ __forceinline__ void loop(int first, int last, Visit visit) {
    for (int i = first; i < last; ++i) visit(i);
  }
  template <class Visit>
  __device__ __forceinline__ void share(int first, int last, Visit visit) const {
#pragma unroll 1
    for (int i = first + member; i < last; i += size) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void steps(int count, Visit visit) {
#pragma unroll 1
    for (int i = 0; i < count; ++i) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void runs(int first, int last, Visit visit) {
#pragma unroll 1
    for (; first + 4 <= last; first += 4) visit(first, std::integral_constant<int, 4>{});
#pragma unroll 1
    for (; first < last; ++first) visit(first, std::integral_constant<int, 1>{});
  }
  template <class Visit>
  __device__ __forceinline__ void share_runs(int first, int last, Visit visit) const {
    share(first, last, [&](int i) { visit(i, std::integral_constant<int, 1>{}); });
  }
  template <class Index, class Visit>
  static __device__ __forceinline__ void choices(Index index, int first, int last, Visit visit) {
    if (index >= first && index < last) visit(int(index), true);
  }
  static __device__ __forceinline__ void sync() { __syncwarp(); }
  static __device__ __forceinline__ bool anyone(bool flag) { return __any_sync(kWholeWarp, flag); }
  template <class V>
  __device__ __forceinline__ V sum(V value) const {
    for (int distance = size / 2; distance > 0; distance /= 2) value += exchange(value, distance);
    return value;
  }
  template <class V>
  __device__ __forceinline__ V largest(V value) const {
#if __CUDA_ARCH__ >= 800
    if (size == kWarp) {
      const int high = __reduce_max_sync(kWholeWarp, int(value >> (8 * sizeof(V) - 32)));
      if constexpr (sizeof(V) == 4) {
        return high;
      } else {
        return V{high} << 32 |
               __reduce_max_sync(kWholeWarp, value >> 32 == high ? unsigned(value) : 0u);
      }
    }
#endif
    for (int distance = size / 2; distance > 0; distance /= 2)
      value = std::max(value, exchange(value, distance));
    return value;
  }
};

#endif

}  // namespace paddle_ops::cuda
