// The planner's thresholds for each device.
#pragma once

#include <c10/core/Device.h>

#include "plan/limits.h"

namespace paddle_ops {

inline Limits& limits_for(c10::DeviceType type) {
  static Limits cpu = cpu_limits(), cuda = cuda_limits();
  return type == c10::kCPU ? cpu : cuda;
}

}  // namespace paddle_ops
