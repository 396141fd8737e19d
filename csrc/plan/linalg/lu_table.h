// Choosing the kernel of an LU factorisation. The choice does not depend on the batch, so neither
// do a matrix's results.
#pragma once

#include "plan/linalg/lu.h"
#include "plan/linalg/thresholds.h"

namespace paddle_ops::linalg {

// `largest_matrix` is the largest n that the device's kernels can hold at all.
Kernel choose_lu_kernel(DType dtype, int64_t n, int64_t largest_matrix,
                        const Thresholds& thresholds);

}  // namespace paddle_ops::linalg
