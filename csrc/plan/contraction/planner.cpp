#include "plan/contraction/planner.h"

#include "plan/contraction/table.h"

namespace paddle_ops::contraction {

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

}  // namespace paddle_ops::contraction
