// Finding the kernels for a device and a dtype, which may have to be built first.
#pragma once

#include <atomic>
#include <functional>

#include "core/backend.h"
#include "cuda/jit/loader.h"
#include "ops/runtime.h"

namespace paddle_ops {

// The tables that one family exports, as core/backend.h describes them.
class FamilyTables {
 public:
  explicit constexpr FamilyTables(const char* name) : name_(name) {}

 protected:
  const void* find(c10::Device device, DType dtype) const;

 private:
  struct Slot {
    std::atomic<int> finder{0};  // the number of the finder that filled it
    std::atomic<const void*> table{nullptr};
  };

  const char* name_;
  mutable Slot by_dtype_[kDTypes], by_gpu_[128];
};

template <class Table>
struct Family : FamilyTables {
  using FamilyTables::FamilyTables;

  // Null where we have no kernels, and ATen must do the work.
  const Table* on(c10::Device device, DType dtype) const {
    return static_cast<const Table*>(find(device, dtype));
  }
};

inline Family<contraction::Kernels> contraction_family{"contraction"};
inline Family<map::Kernels> map_family{"map"};
inline Family<linalg::LuKernels> lu_family{"lu"};

// While this is off, every device is treated as one without kernels.
void enable_kernels(bool enabled);

// find(family, device, dtype) gives the path of a library, or nothing. It is asked at the first use
// of each, on any thread. A new finder makes every family forget what it was told.
using KernelFinder =
    std::function<std::optional<std::string>(std::string, std::string, std::string)>;
void set_kernel_finder(KernelFinder find);

// How CUDA kernels are compiled and loaded from now on. Those loaded so far are forgotten.
void set_kernel_compiler(std::string driver, cuda::Loader::Compile compile,
                         cuda::Loader::Warn warn);
cuda::Loader& kernel_loader();

}  // namespace paddle_ops
