// The CUDA factorisation kernels.
#pragma once

#include "core/visit.h"
#include "cuda/launch.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::cuda {

void factorize(const linalg::Job& job, const Runtime& runtime);

// The largest n that fits the shared memory of one block.
int64_t largest_matrix(DType dtype, const Runtime& runtime);

void before_aten_lu(const linalg::AtenJob& job, const Runtime& runtime);
void after_aten_lu(const linalg::AtenJob& job, const Runtime& runtime);

// Marks each matrix that it cannot trust with a value of NaN.
void factorize_small(const linalg::Job& job, const Runtime& runtime);

}  // namespace paddle_ops::cuda
