#include "plan/contraction/boxes.h"

#include "plan/contraction/tiling_search.h"

namespace paddle_ops::contraction {
namespace {

// The summed axes, and then the result's in its order. Nothing, if there are too many.
std::optional<BoxAxes> box_axes(const Plan& plan) {
  Axes kept = plan.batch;
  for (const Axes* side : {&plan.m, &plan.n})
    for (const Axis& axis : *side) kept.push(axis);
  kept.order_by(kOut);
  if (plan.k.rank() + kept.rank() > kBoxRank) return std::nullopt;
  BoxAxes axes;
  for (const Axes* role : {&plan.k, &std::as_const(kept)})
    for (const Axis& axis : *role)
      axes.push({axis.size, {axis.stride[kX], axis.stride[kY], axis.stride[kOut]}});
  return axes;
}

bool may_use_tensor_cores(const Product& p) {
  const int capability = p.t.hardware.compute_capability;
  return p.k > kLargestRepeatable &&
         (is_16_bit_float(p.plan.dtype) ? capability >= 80
                                        : is_real_float(p.plan.dtype) && capability == 90);
}

}  // namespace

bool as_boxes(Plan& plan, const Product& p) {
  std::optional<BoxAxes> axes = box_axes(plan);
  if (!axes) return false;
  // The kernel stores neighbouring columns together. Exchanging complex operands would change how
  // their product rounds.
  const bool exchanges = p.matrix.across == kX && !is_complex(plan.dtype);
  for (BoxAxes::Axis& axis : *axes)
    if (exchanges) std::swap(axis.stride[kX], axis.stride[kY]);
  const int aligned = plan.is_aligned[exchanges] | plan.is_aligned[!exchanges] << kY | 1 << kOut;
  BoxProblem problem(plan.dtype, *axes, 1 << kX | 1 << kY, 1 << kOut, aligned, p.t.hardware);

  const bool adds_in_order = p.k <= p.t.ordered_sum;
  problem.details = plan.conjugate[kX] << kConjugatesX | plan.conjugate[kY] << kConjugatesY |
                    adds_in_order << kAddsInOrder | may_use_tensor_cores(p) << kMayUseTensorCores;
  problem.whole = adds_in_order ? axes_before(plan.k.rank()) : 0;
  const Tiling* tiling =
      problem.whole & problem.open ? nullptr : remembered(problem, choose_tiling);
  if (!tiling) return false;

  const Boxed boxed(*axes, tiling->box, problem.multiprocessors);
  if (!boxed.has_small_parts()) return false;
  plan.kernel = Kernel::boxes;
  plan.boxed = boxed, plan.tiling = tiling, plan.exchanges_operands = exchanges;
  plan.parts = boxed.grid.parts(tiling->box, kOut);
  return true;
}

}  // namespace paddle_ops::contraction
