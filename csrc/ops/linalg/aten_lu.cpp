// ATen's batched LU on the CPU gives wrong factors of large matrices once the number of threads has
// been set, because MKL then starts threads inside ATen's own. So each call here gets one matrix.
#include "ops/linalg/aten_lu.h"

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/linalg_det.h>
#include <ATen/ops/linalg_lu_factor_ex.h>
#include <c10/core/InferenceMode.h>

#include "ops/autograd/derivative.h"
#include "ops/runtime.h"

// Null if torch was built without MKL. It returns the thread's setting before the call.
extern "C" __attribute__((weak, visibility("default"))) int MKL_Set_Num_Threads_Local(int);

namespace paddle_ops::linalg {
namespace aten_lu {
namespace {

// One matrix keeps a thread busy for each this many rows.
constexpr int64_t kRowsForThread = 256;

struct OneMklThread {
  const int before = MKL_Set_Num_Threads_Local(1);
  ~OneMklThread() { MKL_Set_Num_Threads_Local(before); }
};

}  // namespace
}  // namespace aten_lu

void share_matrices(int64_t count, int64_t n, TaskRange run) {
  using namespace aten_lu;
  // The threads that are busy if they share out the matrices, and if they all work on one.
  const int64_t threads = at::get_num_threads(), side_by_side = std::min(count, threads);
  const int64_t together = std::clamp<int64_t>(n / kRowsForThread, 1, threads);
  if (!MKL_Set_Num_Threads_Local || side_by_side == 1 || side_by_side < together)
    return run(0, count);
  on_torch_threads(0, count, 1, [&](int64_t begin, int64_t end) {
    const c10::InferenceMode may_write_any_tensor;
    const OneMklThread alone;
    run(begin, end);
  });
}

at::Tensor factorize_in_place(const at::Tensor& matrices) {
  const int64_t count = matrices.size(0), n = matrices.size(1);
  const at::Tensor pivots = new_result({count, n}, at::kInt, matrices);
  const at::Tensor status = new_result({count}, at::kInt, matrices);
  const auto factorize = [&](int64_t first, int64_t length) {
    at::Tensor to = matrices.narrow(0, first, length), order = pivots.narrow(0, first, length);
    at::Tensor info = status.narrow(0, first, length);
    at::linalg_lu_factor_ex_out(to, order, info, to);
  };
  if (!matrices.is_cpu()) return factorize(0, count), pivots;
  share_matrices(count, n, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) factorize(i, 1);
  });
  return pivots;
}

bool is_plain_cpu_batch(const at::Tensor& x) {
  return x.is_cpu() && x.dim() > 2 && !at::isTensorSubclassLike(x) && !derivative::is_recorded(x) &&
         !derivative::has_tangent(x);
}

at::Tensor aten_determinants(const at::Tensor& x) {
  if (!is_plain_cpu_batch(x)) return at::linalg_det(x);
  const at::Tensor matrices = x.flatten(0, -3), results = x.new_empty(matrices.size(0));
  for (int64_t i = 0; i < matrices.size(0); ++i) results[i].copy_(at::linalg_det(matrices[i]));
  return results.view(x.sizes().slice(0, x.dim() - 2));
}

}  // namespace paddle_ops::linalg
