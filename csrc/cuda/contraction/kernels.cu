#include "core/backend.h"
#include "cuda/contraction/kernels.cuh"
#include "cuda/parts.cuh"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  const Kernel kernel = job.plan.kernel;
  if (kernel == Kernel::skinny && contract_points(job, runtime)) return;
  if (kernel == Kernel::tiny || kernel == Kernel::skinny)
    return contract_tiny(job, partials, runtime);
  if (kernel == Kernel::reduce) return contract_reduce(job, partials, runtime);
  if (kernel == Kernel::staged) return contract_staged(job, runtime);
  if (kernel == Kernel::held) return contract_held(job, runtime);
  if (kernel == Kernel::widened) return contract_widened(job, partials, runtime);
  if (kernel == Kernel::batched && contract_batched(job, runtime)) return;
  if (kernel == Kernel::tall && contract_tall(job, runtime)) return;
  contract_packed(job, partials, runtime);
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
