#include "core/backend.h"
#include "math/map/functor.h"
#include "plan/map/plan.h"

namespace paddle_ops::cuda {

// Defined in elementwise.cuh, which would compile every kernel again if it were included.
template <class T>
void map_elements(int place, bool gradient, const map::Job& job, const Runtime& runtime);

static void map_elementwise(int place, bool gradient, const map::Job& job, const Runtime& runtime) {
  visit_kinds<kIntegers | kFloats | kComplexes>(job.plan.dtype, [&](auto element) {
    map_elements<decltype(element)>(place, gradient, job, runtime);
  });
}

PADDLE_OPS_FAMILY(map::Kernels, map){"cuda", map_elementwise};

}  // namespace paddle_ops::cuda
