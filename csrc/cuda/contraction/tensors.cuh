// How the tiny, reduce, packed and widened kernels read their operands and write their results.
#pragma once

#include "core/sums.h"
#include "cuda/values.cuh"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda {

template <class T, class Index>
struct Tensors {
  const T* operand[2];
  bool conjugate[2];
  T* out;
  Acc<T>* partials;
  Real<Acc<T>> alpha;
  Index outputs, length, part_length;

  Tensors(const contraction::Job& job, void* partial_sums)
      : operand{static_cast<const T*>(job.x), static_cast<const T*>(job.y)},
        conjugate{job.plan.conjugate[0], job.plan.conjugate[1]},
        out(static_cast<T*>(job.out)),
        partials(static_cast<Acc<T>*>(partial_sums)),
        alpha(factor_for<T>(job.plan.alpha)),
        outputs(job.plan.outputs()),
        length(job.plan.k.count()),
        part_length(job.plan.part_length) {}

#ifdef __CUDACC__
  __device__ __forceinline__ Index part_end(Index first) const {
    return length - first < part_length ? length : first + part_length;
  }

  template <int Count = 1>
  __device__ __forceinline__ Pack<Acc<T>, Count> read(int which, Index offset) const {
    const auto stored = load_pack<Count>(operand[which] + offset);
    Pack<Acc<T>, Count> values;
#pragma unroll
    for (int i = 0; i < Count; ++i)
      values.of[i] = conjugate_if(conjugate[which], widen(stored.of[i]));
    return values;
  }

  template <int Count = 1>
  __device__ __forceinline__ void write(Index part, Index offset,
                                        const Pack<Acc<T>, Count>& sums) const {
    if (partials) return store_pack(partials + part * outputs + offset, sums);
    Pack<T, Count> stored;
#pragma unroll
    for (int i = 0; i < Count; ++i) stored.of[i] = narrow<T>(scaled(sums.of[i], alpha));
    store_pack(out + offset, stored);
  }
#endif
};

}  // namespace paddle_ops::cuda
