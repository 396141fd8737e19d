#include "math/linalg/cofactor_change.h"

#include "cpu/linalg/batch.h"

namespace paddle_ops::cpu {
namespace {

using namespace linalg;

struct OneThread {
  static constexpr int rank = 0, size = 1;
  void sync() const {}
};

template <class A>
void change_range(const BatchJob& job, int64_t begin, int64_t end, const Runtime& runtime) {
  const int64_t n = job.inputs[0].rows;
  if (n <= kLargestExpanded)
    return with_constant<kLargestExpanded>(n, [&](auto size) {
      for_each_item(job, begin, end, [](const BatchItem& item) {
        expand_cofactor_change<decltype(size)::value>(MatrixPair<A>(item));
      });
    });
  using Change = CofactorChange<A, OneThread>;
  Workspace<char> space(runtime, Change::bytes(n));
  Change change(n, space.data(), {});
  for_each_item(job, begin, end, [&](const BatchItem& item) { change.run(item); });
}

void change_cofactors(const BatchJob& job, const Runtime& runtime) {
  const double cycles = 20.0 * job.inputs[0].rows * job.inputs[0].rows;
  visit_inexact(job.dtype, [&](auto element) {
    share(runtime, job.batch.count(), cycles, [&](int64_t begin, int64_t end) {
      change_range<Acc<decltype(element)>>(job, begin, end, runtime);
    });
  });
}

}  // namespace

PADDLE_OPS_FAMILY(linalg::Kernels, cofactor_change){isa::kName, change_cofactors};

}  // namespace paddle_ops::cpu
