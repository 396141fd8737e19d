// Lending torch's memory, threads and streams to kernels. Users' own operators include this, so it
// has no source file.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>

#include <optional>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/runtime.h"
#include "ops/pages.h"

namespace paddle_ops {

inline void* open_library(const std::string& path, int flags) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
  TORCH_CHECK(handle, "paddle_ops: cannot load ", path, ": ", dlerror() ?: "it is not open");
  return handle;
}

class TorchRuntime : public Runtime {
 public:
  explicit TorchRuntime(c10::Device device) : device_(device) {}

  // On a GPU, only a tensor is sure to come from the allocator in use, which may be a plugged one.
  void* allocate(size_t bytes) const override {
    if (device_.is_cpu()) return c10::GetCPUAllocator()->raw_allocate(bytes);
    const auto options = at::TensorOptions(device_).dtype(at::kByte);
    return on_device_.emplace_back(at::empty({int64_t(bytes)}, options)).mutable_data_ptr();
  }
  void release(void* memory) const override {
    if (device_.is_cpu()) return c10::GetCPUAllocator()->raw_deallocate(memory);
    const auto holds = [memory](const at::Tensor& t) { return t.const_data_ptr() == memory; };
    on_device_.erase(std::find_if(on_device_.begin(), on_device_.end(), holds));
  }
  void parallel_for(int64_t tasks, int64_t grain, TaskRange run) const override {
    on_torch_threads(0, tasks, grain, run);
  }
  int threads() const override { return at::get_num_threads(); }
  int device() const override { return device_.index(); }

  // Through torch's stable C interface, so that no CUDA headers are needed.
  void* stream() const override {
    if (!device_.is_cuda()) return nullptr;
    static const auto current_stream = reinterpret_cast<int32_t (*)(int32_t, void**)>(
        dlsym(open_library("libtorch_cuda.so", RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
    void* stream = nullptr;
    TORCH_CHECK(current_stream && current_stream(device(), &stream) == 0, "paddle_ops: ", device_,
                " has no stream");
    return stream;
  }

 private:
  c10::Device device_;
  mutable std::vector<at::Tensor> on_device_;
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

inline std::optional<DType> kernel_dtype(at::ScalarType type) {
  static constexpr std::pair<at::ScalarType, DType> kTypes[] = {
      {at::kFloat, DType::float32},
      {at::kDouble, DType::float64},
      {at::kHalf, DType::float16},
      {at::kBFloat16, DType::bfloat16},
      {at::kComplexFloat, DType::complex64},
      {at::kComplexDouble, DType::complex128},
      {at::kInt, DType::int32},
      {at::kLong, DType::int64}};
  for (const auto& [theirs, ours] : kTypes)
    if (theirs == type) return ours;
  return std::nullopt;
}

// A view with size 1 along each axis that was expanded, except for the last `whole` axes.
inline at::Tensor distinct_part(at::Tensor tensor, int64_t whole = 0) {
  for (int64_t d = 0; d < tensor.dim() - whole; ++d)
    if (tensor.stride(d) == 0 && tensor.size(d) > 1) tensor = tensor.narrow(d, 0, 1);
  return tensor;
}

// A tensor in another dtype. What was expanded stays so, and is not copied.
inline at::Tensor converted(const at::Tensor& tensor, at::ScalarType type) {
  if (tensor.scalar_type() == type) return tensor;
  return distinct_part(tensor).to(type).expand(tensor.sizes());
}

// An uninitialised contiguous tensor on the device of `like`.
inline at::Tensor new_result(at::IntArrayRef sizes, at::ScalarType type, const at::Tensor& like) {
  if (!like.is_cpu()) return at::empty(sizes, like.options().dtype(type));
  at::Tensor result = at::detail::empty_cpu(sizes, type);
  prepare_pages(result);
  return result;
}

// The same, where `like` may be a traced tensor.
inline at::Tensor new_result_symint(c10::SymIntArrayRef sizes, at::ScalarType type,
                                    const at::Tensor& like) {
  if (const auto plain = c10::asIntArrayRefSlowOpt(sizes); plain && like.device().is_cpu())
    return new_result(*plain, type, like);
  return at::empty_symint(sizes, like.options().dtype(type));
}

}  // namespace paddle_ops
