#include "plan/contraction/rerouting.h"

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {
namespace {

double work(const Problem& problem) {
  return static_cast<double>(problem.outputs()) * problem.k.count();
}

}  // namespace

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
  if (is_complex(problem.dtype)) return false;  // Inductor has no loops for these
  if (!problem.k.rank()) return true;
  if (problem.m.rank() && problem.n.rank()) return false;
  const int matrix = larger_operand(problem);
  const Axis across = problem.side(matrix).innermost();
  const int64_t row = across.stride[matrix] == 1 ? across.size : problem.k.count();
  return !is_trained || row >= t.fused_row;
}

}  // namespace paddle_ops::contraction
