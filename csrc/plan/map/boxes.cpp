#include "plan/map/boxes.h"

#include "plan/map/sharing_search.h"

namespace paddle_ops::map {

static_assert(kPosition == kBoxTensors && kOutput == kBoxTensors / 2);

bool plan_boxes(Plan& plan, const WholeProblem& p, const Thresholds& t) {
  // An integer functor would divide by the zeros that fill a short box.
  if (is_integer(p.dtype) || p.axes.rank() > kBoxRank) return false;
  int inputs = 0, outputs = 0, aligned = 0;
  for (int slot = 0; slot < kPosition; ++slot) {
    const void* data = slot < kOutput ? p.job.inputs[slot] : p.job.outputs[slot - kOutput];
    // A gradient gets the cotangent again in place of an input that it does not depend on.
    const auto is_as_first = [slot](const Axis& axis) {
      return axis.stride[slot] == axis.stride[0];
    };
    const bool repeats_first = slot > 0 && slot < kOutput && data == p.job.inputs[0] &&
                               std::all_of(p.axes.begin(), p.axes.end(), is_as_first);
    if (!data || repeats_first) continue;
    (slot < kOutput ? inputs : outputs) |= 1 << slot;
    aligned |= (reinterpret_cast<uintptr_t>(data) % kPieceBytes == 0) << slot;
  }
  BoxAxes axes;
  for (const Axis& axis : p.axes) {
    axes.push({axis.size, {}});
    std::copy_n(axis.stride.begin(), kBoxTensors, axes[axes.rank() - 1].stride.begin());
  }
  const BoxProblem problem(p.dtype, axes, inputs, outputs, aligned, t.hardware);
  const Sharing* sharing = remembered(problem, choose_sharing);
  if (!sharing) return false;
  const Boxed boxed(axes, sharing->box, problem.multiprocessors);
  if (!boxed.has_small_parts()) return false;
  plan.dtype = p.dtype, plan.kernel = Kernel::boxes;
  plan.axes = p.axes, plan.boxed = boxed, plan.sharing = sharing;
  return true;
}

}  // namespace paddle_ops::map
