#include "ops/backend.h"

#include <atomic>

namespace paddle_ops {
namespace {

struct Gpu {
  std::atomic<bool> asked{false};
  std::atomic<const Backend*> backend{nullptr};
};

std::atomic<const Backend*> cpu_backend{nullptr};
std::atomic<bool> kernels_enabled{true};
Gpu gpus[128];
// Never destroyed: it holds a Python object, and Python may be gone by then.
auto& find_cuda_library = *new std::function<std::optional<std::string>(int)>;

const Backend* open_backend(const std::string& path) {
  return reinterpret_cast<decltype(&paddle_ops_backend)>(
      find_symbol(path, 0, "paddle_ops_backend"))();
}

}  // namespace

const Backend* backend_for(c10::Device device) {
  if (!kernels_enabled) return nullptr;
  if (device.is_cpu()) return cpu_backend;
  if (!device.is_cuda()) return nullptr;
  Gpu& gpu = gpus[device.index()];
  // No lock, since the finder takes Python's; two threads at once merely find the same library.
  if (!gpu.asked) {
    if (const auto path = find_cuda_library(device.index())) gpu.backend = open_backend(*path);
    gpu.asked = true;
  }
  return gpu.backend;
}

Limits& limits_for(c10::DeviceType type) {
  static Limits cpu = cpu_limits(), cuda = cuda_limits();
  return type == c10::kCPU ? cpu : cuda;
}

void enable_kernels(bool enabled) { kernels_enabled = enabled; }

void load_cpu_backend(const std::string& path) { cpu_backend = open_backend(path); }

void set_cuda_finder(std::function<std::optional<std::string>(int)> find) {
  find_cuda_library = std::move(find);
}

}  // namespace paddle_ops
