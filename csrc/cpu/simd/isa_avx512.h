// AVX-512 (F, BW, DQ and VL). isa_avx2.h says what each operation does.
#pragma once

// GCC 12 warns about the deliberately undefined vectors in its own header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "core/element.h"

namespace paddle_ops::cpu::isa {

constexpr const char* kName = "avx512";
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;

struct Simd {
  using Bits = __m512i;
  using Halves = __m256i;

  static PADDLE_OPS_INLINE __m512 fused(__m512 a, __m512 b, __m512 c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  static PADDLE_OPS_INLINE __m512d fused(__m512d a, __m512d b, __m512d c) {
    return _mm512_fmadd_pd(a, b, c);
  }

  static PADDLE_OPS_INLINE __m256 fused(__m256 a, __m256 b, __m256 c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  static PADDLE_OPS_INLINE __m256d fused(__m256d a, __m256d b, __m256d c) {
    return _mm256_fmadd_pd(a, b, c);
  }
  static PADDLE_OPS_INLINE __m128 fused(__m128 a, __m128 b, __m128 c) {
    return _mm_fmadd_ps(a, b, c);
  }
  static PADDLE_OPS_INLINE __m128d fused(__m128d a, __m128d b, __m128d c) {
    return _mm_fmadd_pd(a, b, c);
  }

  static PADDLE_OPS_INLINE __m512 fused_negative(__m512 a, __m512 b, __m512 c) {
    return _mm512_fnmadd_ps(a, b, c);
  }
  static PADDLE_OPS_INLINE __m512d fused_negative(__m512d a, __m512d b, __m512d c) {
    return _mm512_fnmadd_pd(a, b, c);
  }

  template <int Pieces, class Address>
  static PADDLE_OPS_INLINE auto load_pieces(Address address) {
    const auto piece = [&](int i) { return _mm_loadu_si128((const __m128i*)address(i)); };
    if constexpr (Pieces == 2) {
      return _mm256_inserti128_si256(_mm256_castsi128_si256(piece(0)), piece(1), 1);
    } else {
      const Bits bits = _mm512_inserti32x4(_mm512_castsi128_si512(piece(0)), piece(1), 1);
      return _mm512_inserti32x4(_mm512_inserti32x4(bits, piece(2), 2), piece(3), 3);
    }
  }
  template <int Piece>
  static PADDLE_OPS_INLINE void store_piece(void* to, Bits bits) {
    _mm_storeu_si128((__m128i*)to, _mm512_extracti32x4_epi32(bits, Piece));
  }

  static PADDLE_OPS_INLINE Bits load_first(const void* from, int words) {
    return _mm512_maskz_loadu_epi32((1u << words) - 1, from);
  }
  static PADDLE_OPS_INLINE void store_first(void* to, Bits bits, int words) {
    _mm512_mask_storeu_epi32(to, (1u << words) - 1, bits);
  }

  static PADDLE_OPS_INLINE void store_past_cache(void* to, Bits bits) {
    _mm512_stream_si512((Bits*)to, bits);
  }

  static PADDLE_OPS_INLINE void store_past_cache(void* to, Halves halves) {
    _mm256_stream_si256((Halves*)to, halves);
  }

  static PADDLE_OPS_INLINE __m512 from_float16(Halves halves) { return _mm512_cvtph_ps(halves); }
  static PADDLE_OPS_INLINE Halves to_float16(__m512 floats) {
    return _mm512_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT);
  }
  static PADDLE_OPS_INLINE Bits extend(Halves halves) { return _mm512_cvtepu16_epi32(halves); }
  static PADDLE_OPS_INLINE Halves truncate(Bits bits) { return _mm512_cvtepi32_epi16(bits); }

  static PADDLE_OPS_INLINE Bits as_low_half(Halves halves) {
    return _mm512_zextsi256_si512(halves);
  }

  static PADDLE_OPS_INLINE bool any(Bits mask) { return _mm512_test_epi32_mask(mask, mask); }
};

}  // namespace paddle_ops::cpu::isa
