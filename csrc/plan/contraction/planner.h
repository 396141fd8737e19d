// Choosing the kernel of a contraction.
#pragma once

#include "plan/contraction/plan.h"
#include "plan/contraction/thresholds.h"

namespace paddle_ops::contraction {

// The problem must have no empty axis, and its result must be dense.
Plan plan(const Problem& problem, const Thresholds& thresholds);

}  // namespace paddle_ops::contraction
