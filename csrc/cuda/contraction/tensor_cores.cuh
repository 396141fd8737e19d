// A warp's products on tensor cores, each added to a tile of 16 x 8 sums. A lane's sums are in row
// lane / 4 and the row eight further, and in column 2 * (lane % 4) and the next.
#pragma once

#include "cuda/values.cuh"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

// Sixteen terms of 16 bits, a pair in each word, from sm_80 on. A lane gives its first row of x in
// words 0 (early terms) and 2 (late ones), its second in words 1 and 3, and column lane / 4 of y.
template <class T>
__device__ __forceinline__ void multiply_tiles(float (&sums)[4], const Pack<uint32_t, 4>& x,
                                               uint32_t early, uint32_t late) {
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
}

// Four terms in float64, from sm_90 on. A lane gives term lane % 4 of its two rows of x, and of
// column lane / 4 of y.
__device__ __forceinline__ void multiply_tiles(double (&sums)[4], const double (&x)[2], double y) {
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(x[0]), "d"(x[1]), "d"(y));
}

#endif

}  // namespace paddle_ops::cuda
