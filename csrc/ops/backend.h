// Finding a device's kernels, and lending them torch's memory, threads and streams.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>

#include <functional>
#include <optional>
#include <string>

#include "plan/backend.h"

namespace paddle_ops {

// Null where we have no kernels, and ATen must do the work.
const Backend* backend_for(c10::Device device);
Limits& limits_for(c10::DeviceType type);

// While this is off, every device is treated as one without kernels.
void enable_kernels(bool enabled);

void load_cpu_backend(const std::string& path);
// `find` is asked once for each GPU, when it is first used, for the path of its library.
void set_cuda_finder(std::function<std::optional<std::string>(int device)> find);

class TorchRuntime final : public Runtime {
 public:
  explicit TorchRuntime(c10::Device device) : device_(device) {}

  void* allocate(size_t bytes) const override;
  void release(void* memory) const override;
  void parallel_for(int64_t tasks, int64_t grain, TaskRange run) const override;
  int threads() const override;
  int device() const override { return device_.index(); }
  void* stream() const override;

 private:
  c10::Device device_;
};

// Held while an operator's kernel runs. It selects the device, and lets ATen resolve conjugate and
// negative views again: under a dispatch mode, it would otherwise silently ignore their flags.
class KernelScope {
 public:
  explicit KernelScope(c10::Device device) {
    if (!device.is_cpu()) device_.reset_device(device);
    const c10::DispatchKeySet lazy({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative});
    const auto keys = c10::impl::tls_local_dispatch_key_set();
    if (keys.excluded_.has_any(lazy)) keys_.emplace(keys.included_, keys.excluded_ - lazy);
  }

 private:
  c10::OptionalDeviceGuard device_;
  std::optional<c10::impl::ForceDispatchKeyGuard> keys_;
};

std::optional<DType> kernel_dtype(at::ScalarType type);

// An uninitialised contiguous tensor on the device of `like`.
at::Tensor new_result(at::IntArrayRef sizes, at::ScalarType type, const at::Tensor& like);
// The same, where `like` may be a traced tensor.
at::Tensor new_result_symint(c10::SymIntArrayRef sizes, at::ScalarType type,
                             const at::Tensor& like);

}  // namespace paddle_ops
