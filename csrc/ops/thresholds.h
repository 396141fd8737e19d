// The planners' thresholds, and the facts about the hardware, for each device.
#pragma once

#include <c10/core/Device.h>
#include <c10/util/CallOnce.h>
#include <dlfcn.h>

#include <atomic>

#include "plan/contraction/thresholds.h"
#include "plan/linalg/thresholds.h"
#include "plan/map/thresholds.h"

namespace paddle_ops {

struct DeviceThresholds {
  explicit DeviceThresholds(Backend backend) : hardware(backend) {}

  Hardware hardware;
  contraction::Thresholds contraction{hardware};
  linalg::Thresholds linalg{hardware};
  map::Thresholds map{hardware};
  c10::once_flag gpu_is_described;
};

// For tests without a GPU: CPU tensors are then planned for, and given to the CUDA kernels' host
// code.
inline std::atomic<bool> cpu_imitates_gpu{false};
inline bool is_gpu(c10::Device device) {
  return device.is_cpu() ? cpu_imitates_gpu.load() : device.is_cuda();
}

// For changing them. This never touches a GPU, whose facts may therefore still be missing.
inline DeviceThresholds& stored_thresholds(c10::Device device) {
  struct OfGpu : DeviceThresholds {
    OfGpu() : DeviceThresholds(Backend::cuda) {}
  };
  static DeviceThresholds cpu(Backend::cpu);
  if (device.is_cpu() && !cpu_imitates_gpu) return cpu;
  static OfGpu gpus[128];  // one for every c10::DeviceIndex
  if (device.is_cpu()) return gpus[127];
  return gpus[device.has_index() ? device.index() : 0];
}

// Asks NVIDIA's driver, which torch has loaded by the time that a tensor is on one of its GPUs.
// Another maker's GPU has no such driver, and keeps facts of zero.
inline void describe_gpu(int index, Hardware& hardware) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!driver) return;
  const auto find = reinterpret_cast<int (*)(int*, int)>(dlsym(driver, "cuDeviceGet"));
  const auto ask = reinterpret_cast<int (*)(int*, int, int)>(dlsym(driver, "cuDeviceGetAttribute"));
  enum {
    kMultiprocessors = 16,
    kMajor = 75,
    kMinor = 76,
    kMostSharedBytes = 97
  };  // from CUdevice_attribute
  int gpu = 0, major = 0, minor = 0;
  TORCH_CHECK(!find(&gpu, index) && !ask(&major, kMajor, gpu) && !ask(&minor, kMinor, gpu) &&
                  !ask(&hardware.shared_bytes, kMostSharedBytes, gpu) &&
                  !ask(&hardware.multiprocessors, kMultiprocessors, gpu),
              "paddle_ops: the CUDA driver cannot describe GPU ", index);
  hardware.compute_capability = 10 * major + minor;
}

// For planning work on a device that holds tensors.
inline const DeviceThresholds& thresholds_for(c10::Device device) {
  DeviceThresholds& thresholds = stored_thresholds(device);
  if (device.is_cuda())
    c10::call_once(thresholds.gpu_is_described,
                   [&] { describe_gpu(device.index(), thresholds.hardware); });
  return thresholds;
}

}  // namespace paddle_ops
