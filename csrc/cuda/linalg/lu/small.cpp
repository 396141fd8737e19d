// Launching the driver for the LU of small matrices.
#include "cuda/linalg/lu/small.cuh"

#include "cuda/linalg/driver.h"
#include "cuda/linalg/lu/kernels.h"

namespace paddle_ops::cuda {

void factorize_small(const linalg::Job& job, const Runtime& runtime) {
  visit_inexact(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    drive_and_review<T, linalg::SmallLu>("cuda/linalg/lu/small.cuh", linalg::for_small_lu(job),
                                         runtime,
                                         MarkRepeatedRows<Acc<T>>{linalg::Matrices<Acc<T>>(job)});
  });
}

}  // namespace paddle_ops::cuda
