// The dtypes that kernels take, as values.
#pragma once

namespace paddle_ops {

enum class DType { int32, int64, float16, bfloat16, float32, float64, complex64, complex128 };
constexpr int kDTypes = 8;

struct DTypeInfo {
  const char* name;
  int bytes;
};

inline DTypeInfo info(DType dtype) {
  static constexpr DTypeInfo kTable[] = {{"int32", 4},     {"int64", 8},      {"float16", 2},
                                         {"bfloat16", 2},  {"float32", 4},    {"float64", 8},
                                         {"complex64", 8}, {"complex128", 16}};
  return kTable[static_cast<int>(dtype)];
}

inline bool is_integer(DType dtype) { return dtype < DType::float16; }
inline bool is_real_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
}
inline bool is_complex(DType dtype) { return dtype >= DType::complex64; }
inline bool is_double(DType dtype) { return dtype == DType::float64 || dtype == DType::complex128; }
inline bool is_16_bit_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

// The size of a number in the type of its arithmetic.
inline int wide_bytes(DType dtype) { return is_16_bit_float(dtype) ? 4 : info(dtype).bytes; }

}  // namespace paddle_ops
