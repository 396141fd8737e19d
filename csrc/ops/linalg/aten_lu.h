// ATen's LU factorisation of large matrices, on as many threads as it can safely use.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/runtime.h"

namespace paddle_ops::linalg {

// Calls run(begin, end) on ranges that cover `count` CPU matrices of n rows, on several threads if
// that is faster than giving them all to each matrix. `run` may factorise one matrix at a time.
void share_matrices(int64_t count, int64_t n, TaskRange run);

// Replaces a dense batch of column-major matrices, [count, n, n], with their factors, and returns
// their pivots.
at::Tensor factorize_in_place(const at::Tensor& matrices);

// Whether x is a batch on the CPU that nothing traces or differentiates.
bool is_plain_cpu_batch(const at::Tensor& x);

// In place of at::linalg_det, in references too.
at::Tensor aten_determinants(const at::Tensor& x);

}  // namespace paddle_ops::linalg
