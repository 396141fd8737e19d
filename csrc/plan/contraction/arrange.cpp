#include "plan/contraction/arrange.h"

namespace paddle_ops::contraction {
namespace {

// The outputs of one tiny or skinny task, for counting tasks.
constexpr int64_t kStreamTaskOutputs = 1024;
// Those kernels keep one running sum per output, whose error grows with its length.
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

void split_sum(Plan& plan, int64_t wanted, int64_t shortest) {
  const int64_t length = plan.k.count();
  if (wanted < 2 || length < 2 * shortest) return;
  const int64_t bytes = plan.outputs() * std::max(4, info(plan.dtype).bytes);
  const int64_t parts =
      std::min({wanted, length / shortest, kMostParts, kMostPartialBytes / bytes});
  if (parts < 2) return;
  // Parts start on whole vectors, and never inside a short innermost axis.
  const int64_t inner = plan.k.innermost().size;
  plan.part_length = round_up(ceil_div(length, parts), inner < kFullLanes ? 32 * inner : 32);
  plan.parts = ceil_div(length, plan.part_length);
}

}  // namespace

int larger_operand(const Problem& p) {
  const auto size = [&](const Axes& side, int operand) {
    return static_cast<double>(side.count()) * steps(p.k, operand);
  };
  return size(p.m, kX) >= size(p.n, kY) ? kX : kY;
}

int64_t result_row(const Problem& p) {
  for (const Axis& axis : {p.m.innermost(), p.n.innermost()})
    if (axis.stride[kOut] == 1) return axis.size;
  return 1;
}

void arrange_matrices(Plan& plan, Kernel kernel, const ResultMatrix& matrix) {
  for (int operand : {kX, kY}) {
    Axes& side = operand == kX ? plan.m : plan.n;
    const int kept = operand == matrix.across || matrix.rows.size > 1;
    while (side.rank() > kept) plan.batch.push(side.remove(0));
  }
  plan.batch.order_by(kOut);
  plan.kernel = kernel;
}

void arrange_stream(Plan& plan, const Thresholds& limits, int64_t longest_side) {
  shrink_matrices(plan, longest_side);
  if (plan.batch.rank() == 0) plan.batch.push({1, {1, 1, 1}});
  plan.lane = 0;
  for (int i = 1; i < plan.batch.rank(); ++i)
    if (plan.batch[i].size >= std::min(kFullLanes, plan.batch[plan.lane].size)) plan.lane = i;
  const Axis& lane = plan.batch[plan.lane];
  plan.kernel = lane.stride[kX] && lane.stride[kY] ? Kernel::tiny : Kernel::skinny;
  if (plan.k.count() <= limits.ordered_sum) return;
  const int64_t outputs = std::max(plan.outputs(), kStreamTaskOutputs / 16);
  split_sum(plan,
            std::max(ceil_div(limits.stream_tasks * kStreamTaskOutputs, outputs),
                     plan.k.count() / kLongestRunningSum),
            limits.stream_part);
}

void arrange_reduce(Plan& plan, const Thresholds& limits, int64_t longest_side) {
  shrink_matrices(plan, longest_side);
  plan.kernel = Kernel::reduce;
  split_sum(plan, ceil_div(limits.reduce_tasks, plan.batch.count()), limits.reduce_part);
}

int64_t packed_tasks(const Plan& plan, const Thresholds& limits) {
  return plan.batch.count() * ceil_div(plan.m.count(), limits.packed_tile) *
         ceil_div(plan.n.count(), limits.packed_tile);
}

void arrange_packed(Plan& plan, const Thresholds& limits) {
  plan.kernel = Kernel::packed;
  split_sum(plan, limits.packed_tasks / packed_tasks(plan, limits), limits.packed_part);
}

bool arrange_widened(Plan& original, const Thresholds& limits) {
  Plan plan = original;
  const int64_t tasks = packed_tasks(plan, limits), at_once = limits.widened_blocks;
  split_sum(plan, 2 * at_once / tasks, limits.packed_part);
  // A second round of blocks that is mostly empty takes as long as a full one.
  if (plan.parts * tasks > at_once && plan.parts * tasks < at_once * 3 / 2) {
    plan = original;
    split_sum(plan, at_once / tasks, limits.packed_part);
  }
  if (4 * plan.parts * tasks < at_once) return false;
  plan.kernel = Kernel::widened;
  original = plan;
  return true;
}

}  // namespace paddle_ops::contraction
