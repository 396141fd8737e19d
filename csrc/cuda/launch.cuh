// Starting kernels on the caller's stream.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "core/runtime.h"

namespace paddle_ops::cuda {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffffu;

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(std::string("paddle_ops: CUDA error: ") + cudaGetErrorString(status));
}

struct Grid {
  int64_t blocks;
  int threads;
  int64_t layers = 1;  // blockIdx.y
  size_t shared_bytes = 0;
};

inline int attribute(cudaDeviceAttr which, const Runtime& runtime) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, runtime.device()));
  return value;
}
inline int largest_shared_bytes(const Runtime& runtime) {
  return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, runtime);
}
inline int multiprocessors(const Runtime& runtime) {
  return attribute(cudaDevAttrMultiProcessorCount, runtime);
}

template <class Arguments>
void launch(void (*kernel)(Arguments), const Grid& grid, const Runtime& runtime,
            const Arguments& arguments) {
  if (grid.blocks > INT32_MAX) throw std::length_error("paddle_ops: too large for one CUDA grid");
  // This library links its own copy of the CUDA runtime, whose current device is not torch's.
  check(cudaSetDevice(runtime.device()));
  // The limit is always set to its maximum, so that no thread lowers it before another's launch.
  if (grid.shared_bytes > 48 << 10)
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               largest_shared_bytes(runtime)));
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.blocks, grid.layers);
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = static_cast<cudaStream_t>(runtime.stream());
  check(cudaLaunchKernelEx(&config, kernel, arguments));
}

constexpr int64_t next_power_of_two(int64_t value) {
  int64_t power = 1;
  while (power < value) power *= 2;
  return power;
}

}  // namespace paddle_ops::cuda
