#include "plan/contraction/arrange.h"

namespace paddle_ops::contraction {
namespace {

// The outputs of one task of the tiny kernel, for counting tasks.
constexpr int64_t kStreamTaskOutputs = 1024;
// That kernel keeps one running sum for each output, whose error grows with its length.
constexpr int64_t kLongestRunningSum = 4096;
constexpr int64_t kMostParts = 1 << 15;  // they make the second axis of a CUDA grid
constexpr int64_t kMostPartialBytes = 12 << 20;

// Keeps at most one axis, of up to `longest` steps, in each of m and n; the others join the batch.
void shrink_matrices(Plan& plan, int64_t longest) {
  for (Axes* side : {&plan.m, &plan.n}) {
    const int kept = side->innermost().size <= longest ? 1 : 0;
    while (side->rank() > kept) plan.batch.push(side->remove(0));
  }
  plan.batch.order_by(kOut);
}

// Into about `wanted` parts, of at least `shortest` terms.
void split_k(Plan& plan, int64_t wanted, int64_t shortest) {
  const int64_t length = plan.k.count();
  if (wanted < 2 || length < 2 * shortest) return;
  const int64_t bytes = plan.outputs() * wide_bytes(plan.dtype);
  const int64_t parts =
      std::min({wanted, length / shortest, kMostParts, kMostPartialBytes / bytes});
  if (parts < 2) return;
  // Parts start on whole vectors, and never inside a short innermost axis.
  const int64_t inner = plan.k.innermost().size;
  plan.part_length = round_up(ceil_div(length, parts), inner < kFullLanes ? 32 * inner : 32);
  plan.parts = ceil_div(length, plan.part_length);
}

bool arrange_for_tiny(Plan& plan, const Product& p, int64_t longest_side) {
  plan.kernel = Kernel::tiny;
  shrink_matrices(plan, longest_side);
  if (plan.batch.rank() == 0) plan.batch.push({1, {1, 1, 1}});
  // The lanes take the innermost axis that fills them, or else the longest.
  plan.lane = 0;
  for (int i = 1; i < plan.batch.rank(); ++i)
    if (plan.batch[i].size >= std::min(kFullLanes, plan.batch[plan.lane].size)) plan.lane = i;
  if (p.k <= p.t.ordered_sum) return true;
  const int64_t outputs = std::max(p.outputs, kStreamTaskOutputs / 16);
  const int64_t for_tasks = ceil_div(p.t.stream_tasks * kStreamTaskOutputs, outputs);
  split_k(plan, std::max(for_tasks, p.k / kLongestRunningSum), p.t.stream_part);
  return true;
}

bool arrange_for_reduce(Plan& plan, const Thresholds& t, int64_t longest_side) {
  plan.kernel = Kernel::reduce;
  shrink_matrices(plan, longest_side);
  split_k(plan, ceil_div(t.reduce_tasks, plan.batch.count()), t.reduce_part);
  return true;
}

}  // namespace

void keep_result_matrix(Plan& plan, const ResultMatrix& matrix) {
  for (int operand : {kX, kY}) {
    Axes& side = plan.side(operand);
    const int kept = operand == matrix.across || matrix.rows.size > 1;
    while (side.rank() > kept) plan.batch.push(side.remove(0));
  }
  plan.batch.order_by(kOut);
}

bool as_tiny_matrices(Plan& plan, const Product& p) {
  return arrange_for_tiny(plan, p, p.t.tiny_side);
}

bool as_stream(Plan& plan, const Product& p) {
  return arrange_for_tiny(plan, p, p.t.register_side);
}

bool as_shared_sums(Plan& plan, const Product& p) {
  return arrange_for_reduce(plan, p.t, p.t.register_side);
}

bool as_dot_products(Plan& plan, const Product& p) { return arrange_for_reduce(plan, p.t, 1); }

bool as_dots_or_shared_sums(Plan& plan, const Product& p) {
  const Axis k = plan.k.innermost();
  const bool dots = p.narrow == 1 && k.stride[larger_operand(plan)] == 1 && k.size >= kFullLanes;
  return dots ? as_dot_products(plan, p) : as_shared_sums(plan, p);
}

int64_t packed_task_count(const Plan& plan, const Thresholds& t) {
  return plan.batch.count() * ceil_div(plan.m.count(), t.packed_tile) *
         ceil_div(plan.n.count(), t.packed_tile);
}

bool as_packed(Plan& plan, const Product& p) {
  plan.kernel = Kernel::packed;
  split_k(plan, p.t.packed_tasks / packed_task_count(plan, p.t), p.t.packed_part);
  return true;
}

bool as_widened(Plan& original, const Product& p) {
  Plan plan = original;
  const int64_t tasks = packed_task_count(plan, p.t), at_once = p.t.widened_blocks;
  split_k(plan, 2 * at_once / tasks, p.t.packed_part);
  // A second wave of blocks that is mostly empty takes as long as a full one.
  if (plan.parts * tasks > at_once && plan.parts * tasks < at_once * 3 / 2) {
    plan = original;
    split_k(plan, at_once / tasks, p.t.packed_part);
  }
  if (4 * plan.parts * tasks < at_once) return false;
  plan.kernel = Kernel::widened;
  original = plan;
  return true;
}

}  // namespace paddle_ops::contraction
