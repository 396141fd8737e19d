// Running the kernel that a plan names, and adding up the parts of a split sum.
#include "cpu/contraction/kernels.h"

#include "core/backend.h"
#include "core/visit.h"
#include "cpu/parts.h"
#include "cpu/simd/vec.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  switch (job.plan.kernel) {
    case Kernel::direct:
      return contract_direct(job, runtime);
    case Kernel::packed:
      return contract_packed(job, partials, runtime);
    case Kernel::tiny:
      return contract_tiny(job, partials, runtime);
    case Kernel::short_rows:
      return contract_short_rows(job, runtime);
    case Kernel::columns:
      return contract_columns(job, partials, runtime);
    case Kernel::scaled_rows:
      return contract_scaled_rows(job, runtime);
    case Kernel::combined_rows:
      return contract_combined_rows(job, partials, runtime);
    case Kernel::reduce:
      return contract_reduce(job, partials, runtime);
    case Kernel::small_weights:
      return contract_small_weights(job, partials, runtime);
    case Kernel::dots:
      return contract_dots(job, partials, runtime);
    case Kernel::short_dots:
      return contract_short_dots(job, partials, runtime);
    case Kernel::copied_dots:
      return contract_with_copied_vector(contract_dots, job, partials, runtime);
    case Kernel::copied_short_dots:
      return contract_with_copied_vector(contract_short_dots, job, partials, runtime);
    default:
      throw std::logic_error("paddle_ops: a plan names a kernel that the CPU lacks");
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
