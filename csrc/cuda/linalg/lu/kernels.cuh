// The CUDA factorisation kernels.
#pragma once

#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "math/linalg/matrices.h"

namespace paddle_ops::cuda {

// As divided(value, by) wherever a real quotient is exact, at the cost of two multiply-adds.
template <class A>
__device__ __forceinline__ A divided_by_inverse(A value, A by, A inverse) {
  const A rough = value * inverse;
  return multiply_add(multiply_add(-rough, by, value), inverse, rough);
}

void factorize(const linalg::Job& job, const Runtime& runtime);

// The largest n that fits the shared memory of one block.
int64_t largest_matrix(DType dtype, const Runtime& runtime);

void before_aten_lu(const linalg::AtenJob& job, const Runtime& runtime);
void after_aten_lu(const linalg::AtenJob& job, const Runtime& runtime);

// Marks each matrix that it cannot trust with a value of NaN, and writes nothing else for it.
void factorize_in_registers(const linalg::Job& job, const Runtime& runtime);

}  // namespace paddle_ops::cuda
