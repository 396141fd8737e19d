// Turning a contraction into views that BLAS accepts as they are.
#include "plan/contraction/vendor.h"

#include <tuple>

namespace paddle_ops::contraction {
namespace {

constexpr int64_t kLargestBlasIndex = INT32_MAX;

Axes& own_side(Plan& plan, int operand) { return operand == kX ? plan.m : plan.n; }

bool is_blas_matrix(const Axis& a, const Axis& b, int operand) {
  const auto holds_rows_of = [operand](const Axis& outer, const Axis& inner) {
    const int64_t pitch = outer.stride[operand];
    return (inner.size == 1 || inner.stride[operand] == 1) && inner.size <= kLargestBlasIndex &&
           (outer.size == 1 || (pitch >= inner.size && pitch <= kLargestBlasIndex));
  };
  return (holds_rows_of(a, b) || holds_rows_of(b, a)) &&
         std::max(a.size, b.size) <= kLargestBlasIndex;
}

bool is_one_run(const Axes& axes, int operand) {
  for (int i = 1; i < axes.rank(); ++i)
    if (axes[i - 1].stride[operand] != axes[i].stride[operand] * axes[i].size) return false;
  return true;
}

// Which of an operand's M or N axes stays in the matrix: one along which the result or the operand
// is contiguous, or else the longest.
int matrix_axis(const Axes& side, int operand) {
  const auto merit = [operand](const Axis& axis) {
    return std::tuple(axis.stride[kOut] == 1, axis.stride[operand] == 1, axis.size);
  };
  const auto worse = [&](const Axis& a, const Axis& b) { return merit(a) < merit(b); };
  return std::max_element(side.begin(), side.end(), worse) - side.begin();
}

bool needs_repack(Plan& plan, int operand) {
  const Axes& side = own_side(plan, operand);
  const Axis rows = side.rank() ? side[matrix_axis(side, operand)] : side.innermost();
  const Axis sum{plan.k.count(), plan.k.innermost().stride};
  return plan.conjugate[operand] || !is_one_run(plan.k, operand) ||
         !is_blas_matrix(rows, sum, operand);
}

// Plans a dense copy of an operand that keeps its fastest role innermost. False if the copy would
// repeat whole matrices.
bool repack(Plan& plan, int operand) {
  Axes& side = own_side(plan, operand);
  if (steps(plan.k, operand) != plan.k.count() && plan.k.rank() > 1) return false;
  if (plan.batch.rank() + side.rank() + plan.k.rank() > Axes::kCapacity) return false;
  const bool k_inside = finest_stride(plan.k, operand) <= finest_stride(side, operand);
  int64_t pitch = 1;
  for (Axes* role : {k_inside ? &plan.k : &side, k_inside ? &side : &plan.k, &plan.batch}) {
    for (int i = role->rank() - 1; i >= 0; --i) {
      Axis& axis = (*role)[i];
      if (axis.stride[operand] == 0 && role != &plan.k) continue;
      plan.repack[operand].push({axis.size, {axis.stride[operand], pitch, 0}});
      axis.stride[operand] = pitch;
      pitch *= axis.size;
    }
  }
  plan.repack[operand].order_by(1);
  plan.conjugate[operand] = false;
  return true;
}

// Where the vendor is far ahead of our kernels, it is worth a copy sooner.
int64_t side_for_repacking(DType dtype, const Thresholds& limits) {
  if (dtype == DType::bfloat16) return limits.repack_side_bfloat16;
  return dtype == DType::float16 ? limits.repack_side_float16 : limits.repack_side;
}

// The longest batch axis that one batched call can cover, or -1.
int batched_axis(const Plan& plan, const Thresholds& limits) {
  const int64_t matrix = plan.m.count() * plan.n.count();
  int best = -1;
  for (int i = 0; i < plan.batch.rank(); ++i) {
    const Axis& axis = plan.batch[i];
    const bool dense = axis.stride[kOut] == matrix &&
                       axis.stride[kX] == plan.m.count() * plan.k.count() &&
                       axis.stride[kY] == plan.n.count() * plan.k.count();
    if ((dense || limits.any_batch_stride) && axis.size <= kLargestBlasIndex &&
        (best < 0 || axis.size > plan.batch[best].size))
      best = i;
  }
  return best;
}

}  // namespace

bool arrange_for_vendor(Plan& original, const Thresholds& limits) {
  if (scales_by_zero(original.dtype, original.alpha)) return false;
  Plan plan = original;
  const int64_t repack_side = side_for_repacking(plan.dtype, limits);
  for (int operand : {kX, kY}) {
    // A copy pays if each of its elements is then used that often.
    const int64_t uses = own_side(plan, 1 - operand).count(), own = own_side(plan, operand).count();
    const bool pays =
        uses >= repack_side && own >= std::min(repack_side, vendor_side(plan.dtype, limits));
    if (needs_repack(plan, operand) && !(pays && repack(plan, operand))) return false;
  }

  plan.k.fuse();
  for (int operand : {kX, kY}) {
    Axes* side = &own_side(plan, operand);
    side->fuse();
    if (side->rank() < 2) continue;
    const Axis kept = side->remove(matrix_axis(*side, operand));
    if (kept.size < vendor_side(plan.dtype, limits)) return false;
    while (side->rank()) plan.batch.push(side->remove(0));
    side->push(kept);
  }
  plan.batch.order_by(kOut);
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  if (!is_blas_matrix(m, k, kX) || !is_blas_matrix(k, n, kY) || !is_blas_matrix(m, n, kOut))
    return false;

  plan.lane = batched_axis(plan, limits);
  const int64_t batched = plan.lane < 0 ? 1 : plan.batch[plan.lane].size;
  const double call_work = static_cast<double>(batched * m.size * n.size) * k.size;
  if (plan.batch.count() > batched && call_work < limits.blas_call_work) return false;
  plan.kernel = Kernel::vendor;
  original = plan;
  return true;
}

}  // namespace paddle_ops::contraction
