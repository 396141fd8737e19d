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

// A formula's result, with the strides that our kernel's would have.
inline at::Tensor in_order(const at::Tensor& result, at::IntArrayRef order) {
  const auto strides = strides_in_order(result.sym_sizes(), order);
  for (int64_t d = 0; d < result.dim(); ++d)
    if (!is_one(result.sym_size(d)) &&
        !TORCH_GUARD_OR_FALSE(result.sym_stride(d).sym_eq(strides[d])))
      return result.new_empty_strided_symint(result.sym_sizes(), strides).copy_(result);
  return result;
}

}  // namespace paddle_ops
