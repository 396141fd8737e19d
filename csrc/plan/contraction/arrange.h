// Rewriting a plan's axes into the form that its class expects, and cutting its sum.
#pragma once

#include "plan/contraction/plan.h"
#include "plan/contraction/thresholds.h"

namespace paddle_ops::contraction {

// kX or kY.
int larger_operand(const Problem& problem);

// The length of the result's contiguous rows, or 1 if a batch axis is the contiguous one.
int64_t result_row(const Problem& problem);

// The result's two innermost axes, if they are an M and an N axis in either order. `rows` has one
// step if only the innermost is, and `columns` too if neither is.
struct ResultMatrix {
  Axis rows{1, {}}, columns{1, {}};
  int across = kY;  // the operand that moves along the columns

  explicit ResultMatrix(const Problem& p) {
    if (result_row(p) == 1) return;
    across = p.n.innermost().stride[kOut] == 1 ? kY : kX;
    columns = (across == kY ? p.n : p.m).innermost();
    const Axis next = (across == kY ? p.m : p.n).innermost();
    if (next.stride[kOut] == columns.size) rows = next;
  }
};

// Every other axis joins the batch.
void arrange_matrices(Plan& plan, Kernel kernel, const ResultMatrix& matrix);

// M and N axes of more than `longest_side` steps join the batch. A stream is tiny or skinny.
void arrange_stream(Plan& plan, const Thresholds& limits, int64_t longest_side);
void arrange_reduce(Plan& plan, const Thresholds& limits, int64_t longest_side);

void arrange_packed(Plan& plan, const Thresholds& limits);
// False, with nothing done, if the product has too few blocks to fill the GPU.
bool arrange_widened(Plan& plan, const Thresholds& limits);
int64_t packed_tasks(const Plan& plan, const Thresholds& limits);

}  // namespace paddle_ops::contraction
