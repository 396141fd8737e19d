// Small matrices go through the driver. Those that it cannot vouch for are then redone carefully.
#include "cpu/linalg/driver.h"
#include "cpu/linalg/lu/kernels.h"
#include "math/linalg/matrices.h"
#include "math/linalg/small_lu.h"

namespace paddle_ops::cpu {

void factorize_small(const linalg::Job& job, const Runtime& runtime) {
  using namespace linalg;
  visit_inexact(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const linalg::Matrices<Acc<T>> io(job);
    drive_and_review<T, SmallLu>(for_small_lu(job), runtime, [&](auto offset_in) {
      const int64_t offset = offset_in(SmallLu::kMatrix);
      const int64_t matrix = offset_in(kMostTensors + SmallLu::kValue);
      const Acc<T> value = io.read(io.values, matrix);
      if (!(value == value) || io.may_repeat_a_row(offset))
        factorize_carefully(job, matrix, offset, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
