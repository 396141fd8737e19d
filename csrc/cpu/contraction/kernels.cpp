#include "cpu/contraction/kernels.h"
#include "core/backend.h"
#include "core/visit.h"
#include "cpu/simd/vec.h"

#include "cpu/parts.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  switch (job.plan.kernel) {
    case Kernel::direct:
      return contract_direct(job, runtime);
    case Kernel::skinny:
      return contract_skinny(job, partials, runtime);
    case Kernel::reduce:
      if (!contract_small_weights(job, partials, runtime)) contract_reduce(job, partials, runtime);
      return;
    case Kernel::tiny:
      if (contract_short_rows(job, runtime) || contract_columns(job, partials, runtime)) return;
      return contract_tiny(job, partials, runtime);
    default:
      return contract_packed(job, partials, runtime);
  }
}

}  // namespace

void contract(const Job& job, const Runtime& runtime) {
  if (job.plan.parts == 1) return run_kernel(job, nullptr, runtime);
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Scratch<Acc<T>> partials(runtime, job.plan.parts * job.plan.outputs());
    run_kernel(job, partials.data(), runtime);
    add_parts(static_cast<T*>(job.out), partials.data(), job.plan.outputs(), job.plan.parts,
              factor_for<T>(job.plan.alpha), runtime);
  });
}

PADDLE_OPS_FAMILY(contraction::Kernels, contraction){isa::kName, contract};

}  // namespace paddle_ops::cpu
