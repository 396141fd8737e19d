// NEON, as every Armv8-A processor has it. cpu/simd/isa_avx2.h says what each operation does.
#pragma once

#include <arm_neon.h>

#include "core/element.h"

namespace paddle_ops::cpu::isa {

constexpr const char* kName = "neon";
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 32;

struct Simd {
  using Bits = uint32x4_t;
  using Halves = uint16x4_t;
  typedef uint32_t Word __attribute__((aligned(1)));

  static PADDLE_OPS_INLINE float32x4_t fused(float32x4_t a, float32x4_t b, float32x4_t c) {
    return vfmaq_f32(c, a, b);
  }
  static PADDLE_OPS_INLINE float64x2_t fused(float64x2_t a, float64x2_t b, float64x2_t c) {
    return vfmaq_f64(c, a, b);
  }

  static PADDLE_OPS_INLINE float32x4_t fused_negative(float32x4_t a, float32x4_t b, float32x4_t c) {
    return vfmsq_f32(c, a, b);
  }
  static PADDLE_OPS_INLINE float64x2_t fused_negative(float64x2_t a, float64x2_t b, float64x2_t c) {
    return vfmsq_f64(c, a, b);
  }

  template <int Piece>
  static PADDLE_OPS_INLINE void store_piece(void* to, Bits bits) {
    std::memcpy(to, &bits, sizeof bits);
  }

  static PADDLE_OPS_INLINE Bits load_first(const void* from, int words) {
    const Word* at = static_cast<const Word*>(from);
    Bits bits = vdupq_n_u32(0);
    if (words > 0) bits = vsetq_lane_u32(at[0], bits, 0);
    if (words > 1) bits = vsetq_lane_u32(at[1], bits, 1);
    if (words > 2) bits = vsetq_lane_u32(at[2], bits, 2);
    return bits;
  }
  static PADDLE_OPS_INLINE void store_first(void* to, Bits bits, int words) {
    Word* at = static_cast<Word*>(to);
    if (words > 0) at[0] = vgetq_lane_u32(bits, 0);
    if (words > 1) at[1] = vgetq_lane_u32(bits, 1);
    if (words > 2) at[2] = vgetq_lane_u32(bits, 2);
  }

  // A plain store: Arm's cores notice when a whole line is written, and do not read it first.
  template <class Vector>
  static PADDLE_OPS_INLINE void store_past_cache(void* to, Vector vector) {
    std::memcpy(to, &vector, sizeof vector);
  }

  static PADDLE_OPS_INLINE float32x4_t from_float16(Halves halves) {
    return vcvt_f32_f16(vreinterpret_f16_u16(halves));
  }
  static PADDLE_OPS_INLINE Halves to_float16(float32x4_t floats) {
    return vreinterpret_u16_f16(vcvt_f16_f32(floats));
  }
  static PADDLE_OPS_INLINE Bits extend(Halves halves) { return vmovl_u16(halves); }
  static PADDLE_OPS_INLINE Halves truncate(Bits bits) { return vmovn_u32(bits); }

  static PADDLE_OPS_INLINE Bits as_low_half(Halves halves) {
    return vreinterpretq_u32_u16(vcombine_u16(halves, halves));
  }

  static PADDLE_OPS_INLINE bool any(Bits mask) { return vmaxvq_u32(mask); }
};

}  // namespace paddle_ops::cpu::isa
