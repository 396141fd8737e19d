// Running the kernel that a plan names, and adding up the parts of a split sum.
#include "cuda/contraction/kernels.h"
#include "core/backend.h"
#include "cuda/parts.h"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  switch (job.plan.kernel) {
    case Kernel::boxes:
      return contract_boxes(job, partials, runtime);
    case Kernel::tiny:
      return contract_tiny(job, partials, runtime);
    case Kernel::reduce:
      return contract_reduce(job, partials, runtime);
    case Kernel::widened:
      return contract_widened(job, partials, runtime);
    case Kernel::packed:
      return contract_packed(job, partials, runtime);
    default:
      throw std::logic_error("paddle_ops: a plan names a kernel that the GPU lacks");
  }
}

}  // namespace

void contract(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  if (plan.parts == 1) return run_kernel(job, nullptr, runtime);
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Scratch<Acc<T>> partials(runtime, plan.parts * plan.outputs());
    run_kernel(job, partials.data(), runtime);
    add_parts(static_cast<T*>(job.out), partials.data(), plan.outputs(), plan.parts,
              factor_for<T>(plan.alpha), runtime);
  });
}

PADDLE_OPS_FAMILY(contraction::Kernels, contraction){"cuda", contract};

}  // namespace paddle_ops::cuda
