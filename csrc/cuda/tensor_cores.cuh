// A warp's product of 16 x 16 by 16 x 8 numbers of 16 bits, added to sums in float32.
#pragma once

#include "cuda/values.cuh"

namespace paddle_ops::cuda {

// Each word is a pair of terms. A lane gives row lane / 4 of x in words 0 (early terms) and 2 (late
// ones), the row eight further in words 1 and 3, and column lane / 4 of y. Its sums are in those
// rows, and in columns 2 * (lane % 4) and the next.
template <class T>
__device__ __forceinline__ void multiply_tiles(float (&sums)[4], const Pack<uint32_t, 4>& x,
                                               uint32_t early, uint32_t late) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define PADDLE_OPS_MMA(type)                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(x.of[0]), "r"(x.of[1]), "r"(x.of[2]), "r"(x.of[3]), "r"(early), "r"(late))
  if constexpr (std::is_same_v<T, Half>) {
    PADDLE_OPS_MMA("f16");
  } else {
    PADDLE_OPS_MMA("bf16");
  }
#undef PADDLE_OPS_MMA
#else  // Never planned for a GPU without that instruction.
  (void)sums, (void)x, (void)early, (void)late;
  __trap();
#endif
}

}  // namespace paddle_ops::cuda
