// Starting kernels on the caller's stream.
#pragma once

#include <stdexcept>
#include <string>

#include "core/launcher.h"
#include "core/runtime.h"

namespace paddle_ops::cuda {

inline void check_size(const Grid& grid) {
  if (grid.blocks > INT32_MAX) throw std::length_error("paddle_ops: too large for one CUDA grid");
}

#ifdef __CUDACC__

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(std::string("paddle_ops: CUDA error: ") + cudaGetErrorString(status));
}

// Starts a kernel that nvcc compiled, with a user's functor.
template <class Job>
void launch(void (*kernel)(Job), const Grid& grid, const Runtime& runtime, const Job& job) {
  check_size(grid);
  // The user's library may link its own copy of the CUDA runtime, with another current device.
  check(cudaSetDevice(runtime.device()));
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.blocks, grid.layers);
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = static_cast<cudaStream_t>(runtime.stream());
  check(cudaLaunchKernelEx(&config, kernel, job));
}

#else

// Starts kernel<Arguments..., values...>(job). No type may be in an unnamed namespace, since NVRTC
// must find it by name in the kernel's header.
template <class... Arguments, class Job>
void launch(KernelTemplate kernel, Values values, const Grid& grid, const Runtime& runtime,
            const Job& job) {
  static constexpr const std::type_info* arguments[] = {&typeid(Arguments)..., nullptr};
  static constexpr Types types{arguments, typeid(Job), sizeof(Job), alignof(Job)};
  check_size(grid);
  runtime.launcher()->launch({kernel, types, values}, grid, &job);
}

inline int largest_shared_bytes(const Runtime& runtime) {
  return runtime.launcher()->largest_shared_bytes();
}

#endif

constexpr int64_t next_power_of_two(int64_t value) {
  int64_t power = 1;
  while (power < value) power *= 2;
  return power;
}

}  // namespace paddle_ops::cuda
