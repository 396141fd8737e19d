// The CPU contraction kernels. Each takes a job planned for it, and, if the plan splits the sum,
// writes part p's unscaled results to partials + p * outputs, as Acc<T> and laid out like `out`.
#pragma once

#include "core/runtime.h"
#include "core/sums.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cpu {

void contract(const contraction::Job& job, const Runtime& runtime);

void contract_direct(const contraction::Job& job, const Runtime& runtime);
void contract_packed(const contraction::Job& job, void* partials, const Runtime& runtime);

// Each lane computes whole sums.
void contract_tiny(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_short_rows(const contraction::Job& job, const Runtime& runtime);
void contract_columns(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_scaled_rows(const contraction::Job& job, const Runtime& runtime);
void contract_combined_rows(const contraction::Job& job, void* partials, const Runtime& runtime);

// The lanes share each sum.
void contract_reduce(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_small_weights(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_dots(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_short_dots(const contraction::Job& job, void* partials, const Runtime& runtime);
// Runs one of the last two on a contiguous copy of the one vector that all rows are multiplied by.
void contract_with_copied_vector(decltype(contract_dots) kernel, contraction::Job job,
                                 void* partials, const Runtime& runtime);

// Where the lanes share each sum, a task is one part of the sums of one matrix. This calls
// visit(batch offsets, part, first term, last term) for a range of such tasks.
template <class Visit>
void for_each_sum(const contraction::Plan& plan, int64_t begin, int64_t end, Visit visit) {
  const int64_t length = plan.k.count();
  Cursor cursor(plan.batch, begin / plan.parts);
  for (int64_t part = begin % plan.parts; begin < end; ++begin) {
    const int64_t first = part * plan.part_length;
    visit(cursor.offsets(), part, first, std::min(length, first + plan.part_length));
    if (++part == plan.parts) part = 0, cursor.advance();
  }
}

// Calls write(results, alpha) with the place for one part's results and their scale.
template <class T, class Write>
void with_destination(const contraction::Job& job, void* partials, int64_t part, Write write) {
  if (!partials) return write(static_cast<T*>(job.out), factor_for<T>(job.plan.alpha));
  write(static_cast<Acc<T>*>(partials) + part * job.plan.outputs(), factor_for<T>(1));
}

}  // namespace paddle_ops::cpu
