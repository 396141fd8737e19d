#include "cuda/box/launch.h"
#include "cuda/contraction/kernels.h"
#include "plan/contraction/tiling.h"

namespace paddle_ops::cuda {

void contract_boxes(const contraction::Job& given, void* partials, const Runtime& runtime) {
  const contraction::Plan& plan = given.plan;
  BoxJob job = box_job(plan.boxed);
  job.data[plan.exchanges_operands] = const_cast<void*>(given.x);
  job.data[!plan.exchanges_operands] = const_cast<void*>(given.y);
  job.data[contraction::kOut] = partials ? partials : given.out;
  job.alpha = plan.alpha;
  visit_inexact(plan.dtype, [&](auto element) {
    launch_boxes<decltype(element)>({"cuda/contraction/boxes.cuh", "product_boxes_kernel"},
                                    *plan.tiling, plan.boxed, job, runtime);
  });
}

}  // namespace paddle_ops::cuda
