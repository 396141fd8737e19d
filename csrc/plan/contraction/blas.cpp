#include "plan/contraction/blas.h"

#include <tuple>

#include "plan/contraction/arrange.h"

namespace paddle_ops::contraction {
namespace {

constexpr int64_t kLargestBlasIndex = INT32_MAX;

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

bool needs_repack(const Plan& plan, int operand) {
  const Axes& side = plan.side(operand);
  const Axis rows = side.rank() ? side[matrix_axis(side, operand)] : side.innermost();
  const Axis sum{plan.k.count(), plan.k.innermost().stride};
  return plan.conjugate[operand] || !is_one_run(plan.k, operand) ||
         !is_blas_matrix(rows, sum, operand);
}

// Plans a dense copy of an operand that keeps its fastest role innermost. False if the copy would
// repeat whole matrices.
bool plan_repack(Plan& plan, int operand) {
  Axes& side = plan.side(operand);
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

int64_t blas_side_for(DType dtype, const Thresholds& t) {
  if (dtype == DType::complex128) return t.blas_side_complex128;
  if (dtype == DType::complex64) return t.blas_side_complex64;
  if (dtype == DType::bfloat16) return t.blas_side_bfloat16;
  return dtype == DType::float16 ? t.blas_side_float16 : t.blas_side;
}

int64_t repack_side_for(DType dtype, const Thresholds& t) {
  if (dtype == DType::bfloat16) return t.repack_side_bfloat16;
  return dtype == DType::float16 ? t.repack_side_float16 : t.repack_side;
}

// The longest batch axis that one batched call can cover, or -1.
int batched_axis(const Plan& plan, const Thresholds& t) {
  const int64_t matrix = plan.m.count() * plan.n.count();
  int best = -1;
  for (int i = 0; i < plan.batch.rank(); ++i) {
    const Axis& axis = plan.batch[i];
    const bool dense = axis.stride[kOut] == matrix &&
                       axis.stride[kX] == plan.m.count() * plan.k.count() &&
                       axis.stride[kY] == plan.n.count() * plan.k.count();
    if ((dense || t.any_batch_stride) && axis.size <= kLargestBlasIndex &&
        (best < 0 || axis.size > plan.batch[best].size))
      best = i;
  }
  return best;
}

}  // namespace

bool suits_blas(const Product& p) {
  const Plan& plan = p.plan;
  if (is_integer(plan.dtype) || std::min(p.k, p.wide) < p.t.blas_smallest_side) return false;
  if (p.narrow == 1) return plan.batch.rank() == 0 && p.wide * p.k >= p.t.blas_vector_size;
  // A longer sum makes up for a side that is a little short.
  const int64_t side = blas_side_for(plan.dtype, p.t);
  if (std::min(p.narrow, p.k) < side && (p.narrow < side - side / 4 || p.k / 3 < side))
    return false;
  // A batched call never splits K, so a few long sums would leave most of the machine idle.
  const bool has_few_long_sums =
      p.k >= 64 * p.wide && 16 * packed_task_count(plan, p.t) <= p.t.packed_tasks;
  return !(plan.batch.rank() && has_few_long_sums);
}

bool as_blas_calls(Plan& original, const Product& product) {
  const Thresholds& t = product.t;
  if (scales_by_zero(original.dtype, original.alpha)) return false;
  Plan plan = original;
  const int64_t repack_side = repack_side_for(plan.dtype, t);
  for (int operand : {kX, kY}) {
    // A copy pays if each of its elements is then used that often.
    const int64_t uses = plan.side(1 - operand).count(), own = plan.side(operand).count();
    const bool pays =
        uses >= repack_side && own >= std::min(repack_side, blas_side_for(plan.dtype, t));
    if (needs_repack(plan, operand) && !(pays && plan_repack(plan, operand))) return false;
  }

  plan.k.fuse();
  for (int operand : {kX, kY}) {
    Axes* side = &plan.side(operand);
    side->fuse();
    if (side->rank() < 2) continue;
    const Axis kept = side->remove(matrix_axis(*side, operand));
    if (kept.size < blas_side_for(plan.dtype, t)) return false;
    while (side->rank()) plan.batch.push(side->remove(0));
    side->push(kept);
  }
  plan.batch.order_by(kOut);
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  if (!is_blas_matrix(m, k, kX) || !is_blas_matrix(k, n, kY) || !is_blas_matrix(m, n, kOut))
    return false;

  plan.lane = batched_axis(plan, t);
  const int64_t batched = plan.lane < 0 ? 1 : plan.batch[plan.lane].size;
  const double call_work = static_cast<double>(batched * m.size * n.size) * k.size;
  if (plan.batch.count() > batched && call_work < t.blas_call_work) return false;
  plan.kernel = Kernel::blas;
  original = plan;
  return true;
}

}  // namespace paddle_ops::contraction
