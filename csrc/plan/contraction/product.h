// What the rows of a table want to know about a problem, worked out once for all of them.
#pragma once

#include "plan/contraction/plan.h"
#include "plan/contraction/thresholds.h"

namespace paddle_ops::contraction {

// kX or kY.
inline int larger_operand(const Problem& p) {
  const auto size = [&](int operand) {
    return static_cast<double>(p.side(operand).count()) * steps(p.k, operand);
  };
  return size(kX) >= size(kY) ? kX : kY;
}

// The result's two innermost axes, if they are an M and an N axis in either order. `rows` has one
// step if only the innermost is, and `columns` too if neither is.
struct ResultMatrix {
  Axis rows{1, {}}, columns{1, {}};
  int across = kY;  // the operand that moves along the columns

  explicit ResultMatrix(const Problem& p) {
    if (p.m.innermost().stride[kOut] == 1) across = kX;
    const Axis last = p.side(across).innermost(), next = p.side(1 - across).innermost();
    if (last.stride[kOut] != 1) return;
    columns = last;
    if (next.stride[kOut] == columns.size) rows = next;
  }
};

struct Product {
  Product(const Plan& of, const Thresholds& thresholds) : plan(of), t(thresholds) {}

  const Plan& plan;
  const Thresholds& t;
  const int64_t m = plan.m.count(), n = plan.n.count(), k = plan.k.count();
  const int64_t outputs = plan.batch.count() * m * n;
  const int64_t narrow = std::min(m, n), wide = std::max(m, n);
  const ResultMatrix matrix{plan};

  // The longer of the innermost M axis and the innermost N axis.
  int64_t longest_inner_side() const {
    return std::max(plan.m.innermost().size, plan.n.innermost().size);
  }
};

}  // namespace paddle_ops::contraction
