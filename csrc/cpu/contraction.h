// The CPU contraction kernels. Each takes a job planned for it, and, if the plan splits the sum,
// writes part p's unscaled results to partials + p * outputs, as Acc<T> and laid out like `out`.
#pragma once

#include "plan/backend.h"

namespace paddle_ops::cpu {

void contract(const contraction::Job& job, const Runtime& runtime);

void contract_direct(const contraction::Job& job, const Runtime& runtime);
void contract_tiny(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_skinny(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_reduce(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_packed(const contraction::Job& job, void* partials, const Runtime& runtime);

// False, with nothing done, unless the job is one dense array of very short rows.
bool contract_short_rows(const contraction::Job& job, const Runtime& runtime);

// Calls write(results, alpha) with the place for one part's results and their scale.
template <class T, class Write>
void with_destination(const contraction::Job& job, void* partials, int64_t part, Write write) {
  if (!partials) return write(static_cast<T*>(job.out), factor_for<T>(job.plan.alpha));
  write(static_cast<Acc<T>*>(partials) + part * job.plan.outputs(), factor_for<T>(1));
}

}  // namespace paddle_ops::cpu
