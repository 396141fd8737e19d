#include "plan/contraction/planner.h"

#include "plan/contraction/table.h"

namespace paddle_ops::contraction {
namespace {

double work(const Problem& problem) {
  return static_cast<double>(problem.outputs()) * problem.k.count();
}

}  // namespace

Plan plan(const Problem& problem, const Thresholds& t) {
  Plan plan;
  static_cast<Problem&>(plan) = problem;
  if (plan.k.rank() > 1) plan.k.order_by(larger_operand(problem));
  const Product product(plan, t);
  const int64_t bytes = info(plan.dtype).bytes, x_reach = plan.reach(kX), y_reach = plan.reach(kY);
  plan.part_length = product.k;
  plan.fits_cache = product.outputs + x_reach + y_reach <= t.cached_bytes / bytes;
  plan.bypasses_cache = t.hardware.outgrows_cache(product.outputs, bytes, plan.threads);
  plan.has_short_indices = std::max({x_reach / 2, y_reach / 2, product.k / 2, product.outputs}) <
                           t.hardware.largest_short_index / 2;
  plan.is_specialised = product.outputs + x_reach + y_reach >= t.hardware.specialised_bytes / bytes;
  plan.busy_threads = t.busy_threads;

  const Table& table = table_for(t.backend);
  const Row* row = table.rows.begin();
  while (!(row->accepts(product) && row->arrange(plan, product))) ++row;
  plan.row = row->name, plan.row_kernel = plan.kernel;
  for (const Substitute& substitute : table.substitutes) {
    if (substitute.instead_of != plan.kernel || !substitute.accepts(plan, t.hardware)) continue;
    plan.kernel = substitute.kernel;
    break;
  }
  return plan;
}

bool is_worth_rerouting(const Problem& problem, const Thresholds& t) {
  return work(problem) >= (problem.batch.rank() ? t.rerouted_batch : t.rerouted_matrix);
}

bool is_worth_a_slow_call(const Problem& problem, const Thresholds& t) {
  return work(problem) >= t.rerouted_transformed;
}

bool is_better_elementwise(const Problem& problem, const Thresholds& t, bool is_trained) {
  if (problem.k.rank()) return false;
  const bool is_outer = problem.m.rank() && problem.n.rank();
  return !is_outer || (!is_trained && ResultMatrix(problem).columns.size >= t.rerouted_outer_row);
}

bool is_better_fused(const Problem& problem, const Thresholds& t, bool is_trained) {
  if (problem.dtype >= DType::complex64) return false;  // Inductor has no loops for these
  if (!problem.k.rank()) return true;
  if (problem.m.rank() && problem.n.rank()) return false;
  const int matrix = larger_operand(problem);
  const Axis across = problem.side(matrix).innermost();
  const int64_t row = across.stride[matrix] == 1 ? across.size : problem.k.count();
  return !is_trained || row >= t.fused_row;
}

}  // namespace paddle_ops::contraction
