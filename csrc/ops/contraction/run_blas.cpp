// Running a plan as calls of ATen's mm and bmm, on views that BLAS takes without a copy.
#include <ATen/ops/bmm.h>
#include <ATen/ops/mm.h>

#include "ops/contraction/run.h"

namespace paddle_ops::contraction {
namespace {

// A matrix whose axes of size 1 have the strides that BLAS expects.
Tensor blas_view(const Tensor& tensor, int which, const Axis* batch, Axis rows, Axis columns,
                 int64_t offset) {
  if (columns.size == 1) columns.stride[which] = rows.stride[which] == 1 ? rows.size : 1;
  if (rows.size == 1) rows.stride[which] = columns.stride[which] == 1 ? columns.size : 1;
  if (batch) return view_along(tensor, {*batch, rows, columns}, which, offset);
  return view_along(tensor, {rows, columns}, which, offset);
}

// ATen's strided copy moves one element at a time, so contiguous runs are shown to it as 16-byte
// elements where they can be: on a GPU that is several times faster.
Tensor widest_view(const Tensor& tensor) {
  const int64_t group = 16 / tensor.element_size();
  const auto whole = [group](int64_t count) { return count % group == 0; };
  const bool fits = !tensor.is_conj() && tensor.stride(-1) == 1 && whole(tensor.size(-1)) &&
                    whole(tensor.storage_offset()) &&
                    std::all_of(tensor.strides().begin(), tensor.strides().end() - 1, whole) &&
                    reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
  return fits ? tensor.view(at::kComplexDouble) : tensor;
}

Tensor repacked(const Tensor& tensor, const Axes& repack) {
  if (repack.rank() == 0) return tensor;
  // With an axis more, ATen does not take its one-threaded path for transposing a matrix.
  const Tensor source = view_along(tensor, {repack.begin(), repack.end()}, 0).unsqueeze(0);
  return widest_view(source).clone(at::MemoryFormat::Contiguous).view(tensor.scalar_type());
}

}  // namespace

void run_blas(const Plan& plan, const Tensor& x, const Tensor& y, const Tensor& out) {
  // The plan's alpha has the sign of a negative view already.
  const auto plain = [](const Tensor& t) { return t.is_neg() ? t._neg_view() : t; };
  const Tensor a = repacked(plain(x), plan.repack[kX]), b = repacked(plain(y), plan.repack[kY]);
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  const Axis* batch = plan.lane < 0 ? nullptr : &plan.batch[plan.lane];
  Axes loops = plan.batch;
  if (batch) loops.remove(plan.lane);
  Cursor cursor(loops, 0);
  for (int64_t call = 0; call < loops.count(); ++call, cursor.advance()) {
    const Tensor left = blas_view(a, kX, batch, m, k, cursor.offset(kX));
    const Tensor right = blas_view(b, kY, batch, k, n, cursor.offset(kY));
    Tensor result = blas_view(out, kOut, batch, m, n, cursor.offset(kOut));
    if (plan.alpha == 1) {
      batch ? at::bmm_out(result, left, right) : at::mm_out(result, left, right);
    } else {
      batch ? result.baddbmm_(left, right, 0, plan.alpha)
            : result.addmm_(left, right, 0, plan.alpha);
    }
  }
}

}  // namespace paddle_ops::contraction
