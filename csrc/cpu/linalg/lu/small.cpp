// Small matrices go through the driver. Those that it cannot vouch for are then redone carefully.
#include "cpu/linalg/driver.h"
#include "cpu/linalg/lu/kernels.h"
#include "math/linalg/matrices.h"
#include "math/linalg/small_lu.h"

namespace paddle_ops::cpu {

void factorize_small(const linalg::Job& job, const Runtime& runtime) {
  using namespace linalg;
  drive_and_review<SmallLu>(for_small_lu(job), runtime, [&](auto element, auto offset_in) {
    const linalg::Matrices<Acc<decltype(element)>> io(job);
    const int64_t offset = offset_in(SmallLu::kMatrix);
    const int64_t matrix = offset_in(kMostTensors + SmallLu::kValue);
    const auto value = io.read(io.values, matrix);
    if (!(value == value) || io.may_repeat_a_row(offset))
      factorize_carefully(job, matrix, offset, runtime);
  });
}

}  // namespace paddle_ops::cpu
