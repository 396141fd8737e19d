// Running our own functors on a device's kernels.
#pragma once

#include "ops/explain.h"
#include "ops/kernels.h"
#include "ops/map/call.h"
#include "ops/thresholds.h"

namespace paddle_ops {

// Null where ATen's formulas must do the work.
inline const map::Kernels* map_kernels(c10::Device device, at::ScalarType type) {
  return map_family.on(device, *kernel_dtype(working_type(type)));
}

// The functor is the one at `place` in math/map/elementwise.h, or its gradient.
inline void run_functor(const char* op, int place, bool gradient, const BroadcastCall& call,
                        c10::Device device, at::TensorList outputs) {
  call.run(outputs, thresholds_for(device).map, [&](const map::Job& job, const Runtime& runtime) {
    const map::Kernels* kernels = map_family.on(device, job.plan.dtype);
    PlanLog::instance().note(op, kernels->backend,
                             [&] { return describe(job.plan) + (gradient ? " gradient" : ""); });
    kernels->run(place, gradient, job, runtime);
  });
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
