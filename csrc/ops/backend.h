// Finding a device's kernels.
#pragma once

#include <functional>

#include "ops/runtime.h"

namespace paddle_ops {

// Null where we have no kernels, and ATen must do the work.
const Backend* backend_for(c10::Device device);
Limits& limits_for(c10::DeviceType type);

// While this is off, every device is treated as one without kernels.
void enable_kernels(bool enabled);

void load_cpu_backend(const std::string& path);
// `find` is asked once for each GPU, when it is first used, for the path of its library.
void set_cuda_finder(std::function<std::optional<std::string>(int device)> find);

}  // namespace paddle_ops
