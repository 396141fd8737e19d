// What the CUDA kernels of a BatchJob share.
#pragma once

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

#ifdef __CUDACC__
  __device__ __forceinline__ linalg::BatchItem item(int64_t index) const {
    return {job, index, offsets(index)};
  }
#endif
};

// For a kernel that gives each problem one thread.
constexpr int kItemsInBlock = 128;
#ifdef __CUDACC__
__device__ __forceinline__ int64_t own_item() {
  return int64_t{blockIdx.x} * kItemsInBlock + threadIdx.x;
}
#endif
}  // namespace paddle_ops::cuda
