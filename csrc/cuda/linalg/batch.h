// Launching the CUDA kernels of a BatchJob.
#pragma once

#include "core/backend.h"
#include "core/visit.h"
#include "cuda/launch.h"
#include "cuda/linalg/batch.cuh"

namespace paddle_ops::cuda {

// Gives each problem one thread of kernel<A, values...>.
template <class A>
void launch_for_each_item(KernelTemplate kernel, Values values, const linalg::BatchJob& job,
                          const Runtime& runtime) {
  launch<A>(kernel, values, {ceil_div(job.batch.count(), kItemsInBlock), kItemsInBlock}, runtime,
            DeviceBatch(job));
}

}  // namespace paddle_ops::cuda
