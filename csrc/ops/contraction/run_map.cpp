// Running a contraction as a broadcast map.
#include "math/map/elementwise.h"
#include "math/map/functor_kernels.h"
#include "ops/contraction/run.h"
#include "ops/runtime.h"
#include "ops/thresholds.h"
#include "plan/contraction/product.h"
#include "plan/map/planner.h"

namespace paddle_ops::contraction {

// Only gradient functors can be summed, so a sum is taken as the first gradient of a product.
void run_map(const Job& product, const map::Kernels& kernels, c10::Device device) {
  const Plan& plan = product.plan;
  const bool sums = plan.k.rank();
  const int y_slot = sums ? 2 : 1, larger = larger_operand(plan);
  // The map needs the result's axes in its own order. A summed one goes where its operand has it.
  AxisList ordered;
  for (const Axes* role : {&plan.batch, &plan.m, &plan.n})
    ordered.append(role->begin(), role->end());
  std::sort(ordered.begin(), ordered.end(),
            [](const Axis& a, const Axis& b) { return a.stride[kOut] > b.stride[kOut]; });
  for (const Axis& summed : plan.k) {
    const auto is_inside = [&](const Axis& axis) {
      return axis.stride[larger] && axis.stride[larger] < summed.stride[larger];
    };
    ordered.insert(std::find_if(ordered.begin(), ordered.end(), is_inside), summed);
  }
  map::Axes axes;
  for (const Axis& axis : ordered) {
    map::Axis merged{axis.size, {axis.stride[kX]}};
    merged.stride[y_slot] = axis.stride[kY], merged.stride[map::kOutput] = axis.stride[kOut];
    axes.append(merged);
  }
  // A sum always goes by tiles, so only the product's own kernels matter.
  const map::Problem problem{plan.dtype,
                             axes,
                             y_slot + 1,
                             sums ? map::kOutput : -1,
                             kernels_of_functor<elementwise::Multiply>(),
                             plan.threads};
  map::Job job{};
  job.plan = map::plan(problem, thresholds_for(device).map);
  job.inputs[0] = product.x, job.inputs[y_slot] = product.y, job.outputs[0] = product.out;
  kernels.run(elementwise::place_of<elementwise::Multiply>(), /*gradient=*/sums, job,
              TorchRuntime(device));
}

}  // namespace paddle_ops::contraction
