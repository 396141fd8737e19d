#include "cpu/contraction.h"

#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  switch (job.plan.kernel) {
    case Kernel::skinny:
      return contract_skinny(job, partials, runtime);
    case Kernel::reduce:
      return contract_reduce(job, partials, runtime);
    case Kernel::packed:
      return contract_packed(job, partials, runtime);
    default:
      return contract_tiny(job, partials, runtime);
  }
}

template <class T>
void add_parts(const Job& job, const Acc<T>* partials, const Runtime& runtime) {
  constexpr int64_t kBlock = 256;
  const int64_t outputs = job.plan.outputs(), parts = job.plan.parts;
  const auto alpha = factor_for<T>(job.plan.alpha);
  share(runtime, ceil_div(outputs, kBlock), parts * kBlock / 2.0, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kBlock; first < std::min(outputs, end * kBlock); first += kBlock) {
      const int64_t count = std::min(kBlock, outputs - first);
      Total<Acc<T>> totals[kBlock] = {};
      for (int64_t part = 0; part < parts; ++part)
        for (int64_t i = 0; i < count; ++i) totals[i].add(partials[part * outputs + first + i]);
      for (int64_t i = 0; i < count; ++i)
        static_cast<T*>(job.out)[first + i] = narrow<T>(scaled(totals[i].value(), alpha));
    }
  });
}

}  // namespace

void contract(const Job& job, const Runtime& runtime) {
  if (job.plan.parts == 1) return run_kernel(job, nullptr, runtime);
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Scratch<Acc<T>> partials(runtime, job.plan.parts * job.plan.outputs());
    run_kernel(job, partials.data(), runtime);
    add_parts<T>(job, partials.data(), runtime);
  });
}

}  // namespace paddle_ops::cpu
