// The CPU factorisation kernels.
#pragma once

#include "core/runtime.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::cpu {

// A column's number must fit the last bits of a float.
constexpr int64_t kLargestMatrix = 512;

// Up to n = 64, a thread then allocates nothing.
constexpr size_t kMatrixStackBytes = 80 << 10;

void factorize(const linalg::Job& job, const Runtime& runtime);

void factorize_small(const linalg::Job& job, const Runtime& runtime);
void factorize_by_rows(const linalg::Job& job, const Runtime& runtime);

// For a matrix that those cannot trust: the one at `offset` in x, with this place in the results.
void factorize_carefully(const linalg::Job& job, int64_t matrix, int64_t offset,
                         const Runtime& runtime);

}  // namespace paddle_ops::cpu
