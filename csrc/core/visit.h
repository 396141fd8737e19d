// From a dtype to its C++ type.
#pragma once

#include <stdexcept>

#include "core/dtype.h"
#include "core/element.h"

namespace paddle_ops {

#ifndef __CUDACC_RTC__

// A library of CPU kernels is compiled for some dtypes only: a bit for each, in the order of DType.
#ifndef PADDLE_OPS_DTYPES
#define PADDLE_OPS_DTYPES 0xff
#endif

template <DType dtype, class T, class Visit>
void visit_if_compiled([[maybe_unused]] Visit& visit) {
  if constexpr ((PADDLE_OPS_DTYPES >> static_cast<int>(dtype) & 1) != 0) {
    visit(T{});
  } else {
    throw std::logic_error("paddle_ops: a kernel was given a dtype that it was not compiled for");
  }
}

// Calls visit(T{}) for the element type T of a dtype. Integers are unsigned, so that they wrap.
template <class Visit>
void visit_element(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::int32:
      return visit_if_compiled<DType::int32, uint32_t>(visit);
    case DType::int64:
      return visit_if_compiled<DType::int64, uint64_t>(visit);
    case DType::float16:
      return visit_if_compiled<DType::float16, Half>(visit);
    case DType::bfloat16:
      return visit_if_compiled<DType::bfloat16, BFloat16>(visit);
    case DType::float32:
      return visit_if_compiled<DType::float32, float>(visit);
    case DType::float64:
      return visit_if_compiled<DType::float64, double>(visit);
    case DType::complex64:
      return visit_if_compiled<DType::complex64, Complex<float>>(visit);
    case DType::complex128:
      return visit_if_compiled<DType::complex128, Complex<double>>(visit);
  }
}

// The same, for a float or complex dtype.
template <class Visit>
void visit_inexact(DType dtype, Visit&& visit) {
  visit_element(dtype, [&](auto element) {
    if constexpr (!std::is_integral_v<decltype(element)>) visit(element);
  });
}

#endif

}  // namespace paddle_ops
