#include "math/linalg/zero_products.h"

#include "cpu/linalg/batch.h"

namespace paddle_ops::cpu {

template <class A>
static void zero_each(const linalg::BatchJob& job) {
  for_each_item(job, 0, job.batch.count(),
                [](const linalg::BatchItem& item) { linalg::zero_product<A>(item); });
}

static void zero_products(const linalg::BatchJob& job, const Runtime&) {
  // Usually every matrix is regular, which one scan of the dense flags shows.
  if (!std::memchr(job.inputs[2].data, 0, job.batch.reach(2) + 1)) return;
  visit_inexact(job.dtype, [&](auto element) { zero_each<Acc<decltype(element)>>(job); });
}

PADDLE_OPS_FAMILY(linalg::Kernels, zero_products){isa::kName, zero_products};

}  // namespace paddle_ops::cpu
