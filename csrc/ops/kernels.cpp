#include "ops/kernels.h"

#include "ops/thresholds.h"

namespace paddle_ops {
namespace {

struct Finder {
  KernelFinder find;
  int number;
};

std::atomic<bool> kernels_enabled{true};
// Never destroyed: another thread may be inside an old one, and Python may be gone at exit.
std::atomic<const Finder*> current_finder{nullptr};
std::atomic<cuda::Loader*> current_loader{nullptr};

}  // namespace

const void* FamilyTables::find(c10::Device device, DType dtype) const {
  const Finder* finder = current_finder;
  if (!kernels_enabled || !finder || !(device.is_cpu() || device.is_cuda())) return nullptr;
  if (is_gpu(device) && kernel_loader().has_failed()) return nullptr;
  Slot& slot = device.is_cpu() ? by_dtype_[static_cast<int>(dtype)] : by_gpu_[device.index()];
  // No lock, since the finder takes Python's; two threads at once merely find the same library.
  if (slot.finder != finder->number) {
    const auto path = finder->find(name_, device.str(), info(dtype).name);
    // A CUDA library lacks the families that have only CPU kernels.
    slot.table =
        path ? dlsym(open_library(*path, 0), c10::str("paddle_ops_", name_).c_str()) : nullptr;
    slot.finder = finder->number;
  }
  return slot.table;
}

void enable_kernels(bool enabled) { kernels_enabled = enabled; }

void set_kernel_finder(KernelFinder find) {
  static int count = 0;
  current_finder = new Finder{std::move(find), ++count};
}

void set_kernel_compiler(std::string driver, cuda::Loader::Compile compile,
                         cuda::Loader::Warn warn) {
  current_loader = new cuda::Loader(std::move(driver), std::move(compile), std::move(warn));
}

cuda::Loader& kernel_loader() { return *current_loader; }

}  // namespace paddle_ops
