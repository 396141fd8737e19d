#include "ops/kernels.h"

namespace paddle_ops {
namespace {

struct Finder {
  KernelFinder find;
  int number;
};

std::atomic<bool> kernels_enabled{true};
// Never destroyed: another thread may be inside an old one, and Python may be gone at exit.
std::atomic<const Finder*> current_finder{nullptr};

}  // namespace

const void* FamilyTables::find(c10::Device device, DType dtype) const {
  const Finder* finder = current_finder;
  if (!kernels_enabled || !finder || !(device.is_cpu() || device.is_cuda())) return nullptr;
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

}  // namespace paddle_ops
