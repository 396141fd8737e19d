// Cutting some axes into blocks that are all shaped alike, except that those at the edge end early.
// One table of offsets then describes them all.
#pragma once

#include <numeric>

#include "cpu/contraction/stack.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cpu {

struct Cut {
  contraction::Axes inside;   // a block
  contraction::Axes outside;  // along which blocks follow each other
  int64_t size = 1;           // the steps in a whole block
  int64_t length = 1;         // the steps in all the blocks along the innermost outside axis

  // A block has at most `most` steps, and a multiple of `unit` if that is possible.
  Cut(const contraction::Axes& axes, int64_t most, int64_t unit = 1) : inside(axes) {
    int left = axes.rank();
    while (left && size * axes[left - 1].size <= most) size *= axes[--left].size;
    length = size;
    if (!left) return;
    const contraction::Axis axis = axes[left - 1];
    const int64_t fitting = most / size;
    unit /= std::gcd(unit, size);
    if (unit > fitting) unit = 1;
    const int64_t pieces = ceil_div(axis.size, fitting / unit * unit);
    const int64_t steps = round_up(ceil_div(axis.size, pieces), unit);
    while (--left) outside.push(inside.remove(0));
    outside.push(axis.in_steps_of(steps));
    inside[0].size = steps;
    length *= axis.size, size *= steps;
  }

  int64_t blocks() const { return outside.count(); }

  // The steps in the block at this index along the innermost outside axis.
  int64_t size_at(int64_t index) const { return std::min(size, length - index * size); }
};

// How many steps of the axes are contiguous in a tensor.
inline int64_t run_of(const contraction::Axes& axes, int tensor) {
  int64_t run = 1;
  for (int i = axes.rank() - 1; i >= 0 && axes[i].stride[tensor] == run; --i) run *= axes[i].size;
  return run;
}

// The offset in one tensor of each step of some axes.
class OffsetTable {
 public:
  OffsetTable(const contraction::Axes& axes, int tensor) : run_(run_of(axes, tensor)) {
    at_[0] = 0;
    int64_t count = 1;
    for (int i = axes.rank() - 1; i >= 0; count *= axes[i--].size) {
      const int64_t stride = axes[i].stride[tensor], all = count * axes[i].size;
      for (int64_t step = count; step < all; ++step) at_[step] = at_[step - count] + stride;
    }
  }

  Steps first(int64_t count) const { return {at_, count, std::min(run_, count)}; }

 private:
  int64_t run_, at_[kMostSteps];
};

}  // namespace paddle_ops::cpu
