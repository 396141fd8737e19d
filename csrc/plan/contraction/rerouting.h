// Whether a product of torch's gains from our kernels.
#pragma once

#include "plan/contraction/plan.h"
#include "plan/contraction/thresholds.h"

namespace paddle_ops::contraction {

// Whether a product has enough work to pay for taking it away from torch.
bool is_worth_rerouting(const Problem& problem, const Thresholds& thresholds);
// The same for a call that also runs Python.
bool is_worth_a_slow_call(const Problem& problem, const Thresholds& thresholds);
// Whether torch's elementwise product would be as fast.
bool is_better_elementwise(const Problem& problem, const Thresholds& thresholds, bool is_trained);
// Whether Inductor's own loop would be faster, fused with the operators around it.
bool is_better_fused(const Problem& problem, const Thresholds& thresholds, bool is_trained);

}  // namespace paddle_ops::contraction
