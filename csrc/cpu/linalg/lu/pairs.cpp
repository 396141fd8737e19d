// The kernels behind the derivatives of inv and det, one matrix at a time.
#include "core/visit.h"
#include "cpu/linalg/lu/kernels.h"
#include "cpu/simd/vec.h"
#include "cpu/workers.h"
#include "math/linalg/cofactor_change.h"

namespace paddle_ops::cpu {
namespace {

using namespace linalg;

struct OneThread {
  static constexpr int rank = 0, size = 1;
  void sync() const {}
};

template <class A, class Visit>
PADDLE_OPS_KERNEL void for_each_pair(const PairJob& job, int64_t begin, int64_t end, Visit visit) {
  for (Cursor cursor(job.batch, begin); begin < end; ++begin, cursor.advance())
    visit(MatrixPair<A>(job, begin, cursor.offsets()));
}

template <class A>
void zero_each(const ZeroProductsJob& job) {
  for_each_pair<A>(job, 0, job.batch.count(), [&](const auto& pair) {
    if (!job.regular[pair.place]) zero_product(pair);
  });
}

template <class A>
void change_range(const CofactorChangeJob& job, int64_t begin, int64_t end,
                  const Runtime& runtime) {
  if (job.n <= kLargestExpanded)
    return with_constant<kLargestExpanded>(job.n, [&](auto n) {
      for_each_pair<A>(job, begin, end, [](const MatrixPair<A>& pair) {
        expand_cofactor_change<decltype(n)::value>(pair);
      });
    });
  using Change = CofactorChange<A, OneThread>;
  Workspace<char> space(runtime, Change::bytes(job.n));
  Change change(job.n, space.data(), {});
  for_each_pair<A>(job, begin, end, [&](const auto& pair) { change.run(job, pair); });
}

}  // namespace

void zero_products(const ZeroProductsJob& job, const Runtime&) {
  const bool* const last = job.regular + job.batch.reach(2) + 1;
  if (!std::memchr(job.regular, 0, last - job.regular)) return;
  visit_inexact(job.dtype, [&](auto element) { zero_each<Acc<decltype(element)>>(job); });
}

void change_cofactors(const CofactorChangeJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    share(runtime, job.batch.count(), 20.0 * job.n * job.n, [&](int64_t begin, int64_t end) {
      change_range<Acc<decltype(element)>>(job, begin, end, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
