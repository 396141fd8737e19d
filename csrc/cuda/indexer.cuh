// From a thread's number to offsets in strided tensors. Index is int32_t where every number and
// offset fits, and int64_t where not.
#pragma once

#include "core/axes.h"
#include "core/inline.h"

namespace paddle_ops::cuda {

template <class Index>
struct Divisor {
  Index value;

  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(divisor) {}
  PADDLE_OPS_INLINE Index divide(Index dividend) const { return dividend / value; }
};

// Division as a multiplication and a shift, exact for dividends below 2^31.
template <>
struct Divisor<int32_t> {
  int32_t value;
  uint32_t multiplier, shift;

  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(divisor), shift(0) {
    while ((int64_t{1} << shift) < divisor) ++shift;
    multiplier = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  }
#ifdef __CUDACC__
  __device__ __forceinline__ int32_t divide(int32_t dividend) const {
    return (__umulhi(dividend, multiplier) + dividend) >> shift;
  }
#endif
};

template <class Index, int Tensors>
struct OffsetsOf {
  Index of[Tensors];
  PADDLE_OPS_INLINE Index operator[](int tensor) const { return of[tensor]; }
};

// A device-side copy of some axes, for their first `Tensors` tensors.
template <class Index, int Tensors, class Position = Index>
struct Indexer {
  static constexpr int kCapacity = 10;
  int rank;
  Divisor<Position> size[kCapacity];  // innermost first
  Index stride[kCapacity][Tensors];

  Indexer() = default;
  template <class Axes>
  explicit Indexer(const Axes& axes) : rank(std::max(1, axes.rank())) {
    static_assert(Axes::kCapacity <= kCapacity);
    for (int i = 0; i < rank; ++i) {
      const auto axis = i ? axes[rank - 1 - i] : axes.innermost();
      size[i] = Divisor<Position>(axis.size);
      for (int t = 0; t < Tensors; ++t) stride[i][t] = axis.stride[t];
    }
  }

#ifdef __CUDACC__
  __device__ __forceinline__ OffsetsOf<Index, Tensors> operator()(Position position) const {
    OffsetsOf<Index, Tensors> offsets{};
    int axis = 0;
#pragma unroll 1
    for (; axis + 1 < rank; ++axis) {
      const Position outer = size[axis].divide(position);
      add(offsets, axis, position - outer * size[axis].value);
      position = outer;
    }
    add(offsets, axis, position);
    return offsets;
  }

 private:
  __device__ __forceinline__ void add(OffsetsOf<Index, Tensors>& offsets, int axis,
                                      Position steps) const {
#pragma unroll
    for (int t = 0; t < Tensors; ++t) offsets.of[t] += steps * stride[axis][t];
  }
#endif
};

}  // namespace paddle_ops::cuda
