// The runtime of our own kernels. Unlike a user's, it also starts those that NVRTC compiles.
#pragma once

#include "cuda/jit/loader.h"
#include "ops/explain.h"
#include "ops/kernels.h"
#include "ops/thresholds.h"

namespace paddle_ops {

class KernelRuntime final : public TorchRuntime, private cuda::Launcher {
 public:
  explicit KernelRuntime(c10::Device device) : TorchRuntime(device), device_(device) {}

  const cuda::Launcher* launcher() const override { return this; }

  // Calls run(*this). False if a CUDA kernel was unavailable: ATen must then do all the work.
  template <class Run>
  bool attempt(Run run) const {
    try {
      run(*this);
      return true;
    } catch (const cuda::Unavailable&) {
      return false;
    }
  }

  // The same, and `explain` gets a line: describe(), and then the instances that were launched.
  template <class Run, class Describe>
  bool attempt(Run run, const char* op, const char* backend, Describe describe) const {
    if (!attempt(run)) return false;
    PlanLog::instance().note(op, backend, [&] { return describe() + launched_; });
    return true;
  }

 private:
  void launch(const cuda::Instance& instance, const cuda::Grid& grid,
              const void* job) const override {
    const Hardware& gpu = hardware();
    kernel_loader().launch(instance, grid, job,
                           {device(), gpu.compute_capability, gpu.shared_bytes}, stream());
    if (PlanLog::instance().is_read())
      launched_ += (launched_.empty() ? " by " : " and ") + cuda::short_name(instance);
  }
  int largest_shared_bytes() const override { return hardware().shared_bytes; }
  const Hardware& hardware() const { return thresholds_for(device_).hardware; }

  c10::Device device_;
  mutable std::string launched_;
};

}  // namespace paddle_ops
