// Running our own functors on a device's kernels.
#pragma once

#include "math/map/elementwise.h"
#include "ops/kernel_runtime.h"
#include "ops/map/call.h"
#include "plan/map/boxes.h"

namespace paddle_ops {

// Null where ATen's formulas must do the work.
inline const map::Kernels* map_kernels(c10::Device device, at::ScalarType type) {
  return map_family.on(device, *kernel_dtype(working_type(type)));
}

// For each of our functors, in the order of their places: its kernels, and its gradient's.
template <class... Functors>
constexpr auto list_functor_kernels(std::tuple<Functors...>) {
  const auto both = [](auto functor) {
    using Gradient = typename decltype(functor)::Gradient;
    std::array<map::FunctorKernels, 2> kernels{kernels_of_functor<decltype(functor)>()};
    if constexpr (!std::is_void_v<Gradient>) kernels[1] = kernels_of_functor<Gradient>();
    return kernels;
  };
  return std::array{both(Functors{})...};
}
inline constexpr auto kFunctorKernels = list_functor_kernels(elementwise::Functors{});

// The functor is the one at `place` in math/map/elementwise.h, or its gradient. The caller must
// have found map_kernels. Even so, a CUDA kernel may fail to compile, and a 16-bit sum over more
// axes than a plan holds needs float32's kernels too. This then returns false, and the outputs hold
// nothing.
inline bool run_functor(const char* op, int place, bool gradient, const BroadcastCall& call,
                        c10::Device device, at::TensorList outputs) {
  bool ran = true;
  const auto launch = [&](const map::Job& job, const Runtime&) {
    const map::Kernels* kernels = map_family.on(device, job.plan.dtype);
    ran = ran && kernels &&
          KernelRuntime(device).attempt(
              [&](const Runtime& runtime) { kernels->run(place, gradient, job, runtime); }, op,
              kernels->backend, [&] { return describe(job.plan) + (gradient ? " gradient" : ""); });
  };
  const map::FunctorKernels compiled = kFunctorKernels[place][gradient];
  call.run(outputs, compiled, thresholds_for(device).map, launch,
           compiled.boxes && is_gpu(device) ? map::plan_boxes : nullptr);
  return ran;
}

// A formula's result, in the memory order that our kernel's would have. Nothing is written in
// place, since this is also traced after mutations have been removed.
inline at::Tensor in_order(const at::Tensor& result, at::IntArrayRef order) {
  const int64_t missing = order.size() - result.dim();
  Shape<int64_t> there, back(result.dim());
  for (const int64_t axis : order)
    if (axis >= missing) back[axis - missing] = there.size(), there.push_back(axis - missing);
  if (std::is_sorted(there.begin(), there.end())) return result.contiguous();
  return result.permute(there).contiguous().permute(back);
}

}  // namespace paddle_ops
