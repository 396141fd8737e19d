#include "cuda/contraction.cuh"
#include "cuda/factorization.cuh"
#include "math/functor.h"

namespace paddle_ops::cuda {

// Defined in elementwise.cuh, which would compile every kernel again if it were included.
template <class T>
void map_elements(int place, bool gradient, const broadcast_map::Job& job, const Runtime& runtime);

static void map_elementwise(int place, bool gradient, const broadcast_map::Job& job,
                            const Runtime& runtime) {
  visit_kinds<kIntegers | kFloats | kComplexes>(job.plan.dtype, [&](auto element) {
    map_elements<decltype(element)>(place, gradient, job, runtime);
  });
}

}  // namespace paddle_ops::cuda

const paddle_ops::Backend* paddle_ops_backend() {
  using namespace paddle_ops::cuda;
  static const paddle_ops::Backend backend{"cuda",           contract,         map_elementwise,
                                           factorize,        largest_matrix,   zero_products,
                                           change_cofactors, before_vendor_lu, after_vendor_lu};
  return &backend;
}
