// Products whose results repeat along a batch axis, because both operands do.
#include "ops/checks.h"
#include "ops/contraction/run.h"

namespace paddle_ops::contraction {
namespace {

// The tensor's distinct elements, but all of those along the sum.
Tensor view_for_sum(const Tensor& tensor, AxisList axes, int which) {
  for (Axis& axis : axes)
    if (axis.stride[which] == 0 && axis.stride[kOut]) axis.size = 1;
  return view_along(tensor, axes, which);
}

}  // namespace

bool repeats_results(const Problem& problem) {
  constexpr int64_t kMany = 32;  // terms, and repeats, that pay for the copy
  if (problem.k.count() < kMany) return false;
  int64_t repeats = 1;
  for (const Axis& axis : problem.batch)
    if (!axis.stride[kX] && !axis.stride[kY]) repeats *= axis.size;
  return repeats >= kMany;
}

void run_each_result_once(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                          const Tensor& out, double alpha) {
  Shape<int64_t> distinct;
  AxisList whole = axes;
  for (Axis& axis : whole) {
    if (!axis.stride[kOut]) axis.size = 1;
    distinct.push_back(axis.stride[kX] || axis.stride[kY] ? axis.size : 1);
  }
  view_along(out, whole, kOut)
      .copy_(compute_contraction(op, view_for_sum(x, axes, kX), view_for_sum(y, axes, kY), {},
                                 distinct, out.scalar_type(), alpha));
}

}  // namespace paddle_ops::contraction
