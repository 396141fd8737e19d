// Running our own functors on a device's kernels.
#pragma once

#include "ops/backend.h"
#include "ops/broadcast.h"
#include "ops/explain.h"

namespace paddle_ops {

// The functor is the one at `place` in math/elementwise.h, or its gradient.
inline void run_functor(const char* op, int place, bool gradient, const BroadcastCall& call,
                        c10::Device device, at::TensorList outputs) {
  const Backend* backend = backend_for(device);
  call.run(outputs, limits_for(device.type()),
           [&](const broadcast_map::Job& job, const Runtime& runtime) {
             PlanLog::instance().note(op, backend->name, [&] {
               return describe(job.plan) + (gradient ? " gradient" : "");
             });
             backend->map(place, gradient, job, runtime);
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
