// AVX2 with FMA and F16C: the few operations that the compiler's vector types cannot express.
#pragma once

#include <immintrin.h>

#include "core/element.h"

namespace paddle_ops::cpu::isa {

constexpr const char* kName = "avx2";
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;

struct Simd {
  using Bits = __m256i;
  using Halves = __m128i;

  // a * b + c, rounded once.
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

  // c - a * b, rounded once.
  static PADDLE_OPS_INLINE __m256 fused_negative(__m256 a, __m256 b, __m256 c) {
    return _mm256_fnmadd_ps(a, b, c);
  }
  static PADDLE_OPS_INLINE __m256d fused_negative(__m256d a, __m256d b, __m256d c) {
    return _mm256_fnmadd_pd(a, b, c);
  }

  // A vector is made of 16-byte pieces, two or more; piece i is read from address(i).
  template <int Pieces, class Address>
  static PADDLE_OPS_INLINE Bits load_pieces(Address address) {
    const auto piece = [&](int i) { return _mm_loadu_si128((const __m128i*)address(i)); };
    return _mm256_inserti128_si256(_mm256_castsi128_si256(piece(0)), piece(1), 1);
  }
  template <int Piece>
  static PADDLE_OPS_INLINE void store_piece(void* to, Bits bits) {
    _mm_storeu_si128((__m128i*)to,
                     Piece ? _mm256_extracti128_si256(bits, 1) : _mm256_castsi256_si128(bits));
  }

  // Loads the first `words` 4-byte words, and zeros for the rest. No memory beyond them is touched.
  // A word may be a pair of 16-bit floats, so it need not be aligned.
  static PADDLE_OPS_INLINE Bits load_first(const void* from, int words) {
    const Bits index = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_epi32((const int*)from,
                                 _mm256_cmpgt_epi32(_mm256_set1_epi32(words), index));
  }
  // Stores the first `words` words with up to three plain stores. A masked store would take some 20
  // cycles on AMD's cores.
  static PADDLE_OPS_INLINE void store_first(void* to, Bits bits, int words) {
    char* at = (char*)to;
    __m128i rest = _mm256_castsi256_si128(bits);
    if (words & 4) {
      _mm_storeu_si128((__m128i*)at, rest);
      rest = _mm256_extracti128_si256(bits, 1), at += 16;
    }
    if (words & 2) {
      _mm_storel_epi64((__m128i*)at, rest);
      rest = _mm_unpackhi_epi64(rest, rest), at += 8;
    }
    if (words & 1) std::memcpy(at, &rest, 4);
  }

  // A streaming store, to an aligned address.
  static PADDLE_OPS_INLINE void store_past_cache(void* to, Bits bits) {
    _mm256_stream_si256((Bits*)to, bits);
  }

  static PADDLE_OPS_INLINE void store_past_cache(void* to, Halves halves) {
    _mm_stream_si128((Halves*)to, halves);
  }

  static PADDLE_OPS_INLINE __m256 from_float16(Halves halves) { return _mm256_cvtph_ps(halves); }
  static PADDLE_OPS_INLINE Halves to_float16(__m256 floats) {
    return _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT);
  }
  // These two convert unsigned values between 16-bit and 32-bit lanes.
  static PADDLE_OPS_INLINE Bits extend(Halves halves) { return _mm256_cvtepu16_epi32(halves); }
  static PADDLE_OPS_INLINE Halves truncate(Bits bits) {
    return _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1));
  }

  static PADDLE_OPS_INLINE Bits as_low_half(Halves halves) {
    return _mm256_zextsi128_si256(halves);
  }

  // Whether a comparison held in any lane.
  static PADDLE_OPS_INLINE bool any(Bits mask) { return _mm256_movemask_epi8(mask); }
};

}  // namespace paddle_ops::cpu::isa
