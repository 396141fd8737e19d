// What the CUDA kernels of a BatchJob share.
#pragma once

#include "core/backend.h"
#include "core/visit.h"
#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "math/linalg/batch_item.h"

namespace paddle_ops::cuda {

// A kernel's argument.
struct DeviceBatch {
  linalg::BatchJob job;
  Indexer<int64_t, linalg::kMostTensors> offsets;
  int64_t count;

  explicit DeviceBatch(const linalg::BatchJob& job)
      : job(job), offsets(job.batch), count(job.batch.count()) {}

  __device__ __forceinline__ linalg::BatchItem item(int64_t index) const {
    return {job, index, offsets(index)};
  }
};

// For a kernel that gives each problem one thread.
constexpr int kItemsInBlock = 128;
__device__ __forceinline__ int64_t own_item() {
  return int64_t{blockIdx.x} * kItemsInBlock + threadIdx.x;
}

template <class Kernel>
void launch_for_each_item(Kernel kernel, const linalg::BatchJob& job, const Runtime& runtime) {
  launch(kernel, {ceil_div(job.batch.count(), kItemsInBlock), kItemsInBlock}, runtime,
         DeviceBatch(job));
}

}  // namespace paddle_ops::cuda
