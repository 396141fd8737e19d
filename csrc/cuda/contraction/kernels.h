// The CUDA contraction kernels. Each takes a job planned for it, and, if the plan splits the sum,
// writes part p's unscaled results to partials + p * outputs, as Acc<T> and laid out like `out`.
#pragma once

#include "core/sums.h"
#include "core/visit.h"
#include "cuda/launch.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cuda {

void contract(const contraction::Job& job, const Runtime& runtime);

void contract_boxes(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_tiny(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_reduce(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_widened(const contraction::Job& job, void* partials, const Runtime& runtime);
void contract_packed(const contraction::Job& job, void* partials, const Runtime& runtime);

// Calls visit(T{}, Index{}) with the job's element type and the narrowest index that serves it.
template <class Visit>
void visit_types(const contraction::Plan& plan, Visit visit) {
  visit_element(plan.dtype, [&](auto element) {
    plan.has_short_indices ? visit(element, int32_t{}) : visit(element, int64_t{});
  });
}

// Whether a tensor can be accessed `count` elements at a time along the innermost of `role`.
template <class T>
bool is_packable(const contraction::Plan& plan, const contraction::Axes& role, int tensor,
                 const void* data, int count) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  if (role.rank() == 0 || address % std::min<size_t>(16, count * sizeof(T))) return false;
  const contraction::Axis* along = role.end() - 1;
  for (const contraction::Axes* axes : {&plan.batch, &plan.m, &plan.n, &plan.k})
    for (const contraction::Axis& axis : *axes)
      if (&axis != along && axis.size > 1 && axis.stride[tensor] % count) return false;
  return along->stride[tensor] == 1 && along->size % count == 0;
}

}  // namespace paddle_ops::cuda
