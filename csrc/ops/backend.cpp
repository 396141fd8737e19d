#include "ops/backend.h"

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <dlfcn.h>
#include <sys/mman.h>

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

void* find_symbol(const std::string& library, int flags, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
  void* symbol = handle ? dlsym(handle, name) : nullptr;
  const char* cause = symbol ? nullptr : dlerror();
  TORCH_CHECK(symbol, "paddle_ops: cannot load ", library, ": ", cause ? cause : "not found");
  return symbol;
}

const Backend* open_backend(const std::string& path) {
  return reinterpret_cast<decltype(&paddle_ops_backend)>(
      find_symbol(path, 0, "paddle_ops_backend"))();
}

// glibc maps a block this large afresh each time, and faulting it in 4 kB at a time takes several
// times longer than filling it.
void advise_huge_pages([[maybe_unused]] const at::Tensor& tensor) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kFreshBytes = 32 << 20, kHugePage = 2 << 20;
  if (tensor.nbytes() < kFreshBytes) return;
  const auto begin = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
  const uintptr_t first = (begin + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t last = (begin + tensor.nbytes()) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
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

void* TorchRuntime::allocate(size_t bytes) const {
  return c10::GetAllocator(device_.type())->raw_allocate(bytes);
}

void TorchRuntime::release(void* memory) const {
  c10::GetAllocator(device_.type())->raw_deallocate(memory);
}

void TorchRuntime::parallel_for(int64_t tasks, int64_t grain, TaskRange run) const {
  at::parallel_for(0, tasks, grain, run);
}

int TorchRuntime::threads() const { return at::get_num_threads(); }

// Through torch's stable C interface, so that this library needs no CUDA headers.
void* TorchRuntime::stream() const {
  if (!device_.is_cuda()) return nullptr;
  static const auto current_stream = reinterpret_cast<int32_t (*)(int32_t, void**)>(
      find_symbol("libtorch_cuda.so", RTLD_NOLOAD, "aoti_torch_get_current_cuda_stream"));
  void* stream = nullptr;
  TORCH_CHECK(current_stream(device(), &stream) == 0, "paddle_ops: ", device_, " has no stream");
  return stream;
}

std::optional<DType> kernel_dtype(at::ScalarType type) {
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

at::Tensor new_result(at::IntArrayRef sizes, at::ScalarType type, const at::Tensor& like) {
  if (!like.is_cpu()) return at::empty(sizes, like.options().dtype(type));
  at::Tensor result = at::detail::empty_cpu(sizes, type);
  advise_huge_pages(result);
  return result;
}

at::Tensor new_result_symint(c10::SymIntArrayRef sizes, at::ScalarType type,
                             const at::Tensor& like) {
  if (const auto plain = c10::asIntArrayRefSlowOpt(sizes); plain && like.device().is_cpu())
    return new_result(*plain, type, like);
  return at::empty_symint(sizes, like.options().dtype(type));
}

}  // namespace paddle_ops
