// Planning a broadcast map for the boxes kernel.
#pragma once

#include "plan/map/planner.h"

namespace paddle_ops::map {

// False if the problem is better left to the other kernels.
bool plan_boxes(Plan& plan, const WholeProblem& problem, const Thresholds& thresholds);

}  // namespace paddle_ops::map
