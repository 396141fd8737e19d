// A box is a range of each axis of a problem. A GPU block copies the box's part of every input into
// shared memory as it lies, computes there, and copies the results out. So every access to global
// memory is 16 bytes wide, whatever the lengths of the rows. The block then steps its box along one
// axis, the loop: an input that lacks this axis is copied once, and a result that lacks it is
// summed.
//
// These structs hold only ints, which are the template arguments of the kernel. Sets of axes and of
// tensors have a bit for each member.
#pragma once

#include "core/inline.h"

namespace paddle_ops {

constexpr int kBoxRank = 6, kBoxTensors = 8;
constexpr int kPieceBytes = 16;  // that one thread copies at once

PADDLE_OPS_INLINE constexpr bool has(int set, int member) { return set >> member & 1; }
PADDLE_OPS_INLINE constexpr int axes_before(int axis) { return (1 << axis) - 1; }
PADDLE_OPS_INLINE constexpr int axes_after(int axis) { return ~axes_before(axis + 1); }

// One tensor's part of a box, in shared memory. Lengths count elements.
struct BoxLayout {
  int axes;  // along which the tensor varies
  int stride[kBoxRank];
  // A run is contiguous in both memories, and lies equally far from a piece's boundary in both.
  int run_axes;
  int alignment;  // every run starts at a multiple of this, which divides a piece
  int size;       // of one copy
  int copies;     // an input has one for each stage, and a summed result for each partial sum
  int start;      // in bytes
};

// Takes the number of a point, counting through some axes, to its place in a tensor.
struct Placing {
  int divisor[kBoxRank], step[kBoxRank];

  PADDLE_OPS_INLINE constexpr int operator()(unsigned number) const {
    int sum = 0;
    PADDLE_OPS_UNROLL
    for (int a = kBoxRank - 1; a >= 0; --a)
      if (step[a]) sum += int(number / divisor[a]) * step[a];
    return sum;
  }
};

// A kernel calls these functions only in constant expressions. Leaving them to the optimiser would
// make it much slower to compile.
struct Box {
  int threads, blocks;  // in a block, and on a multiprocessor at once
  int shared_bytes;     // of a block
  int extent[kBoxRank];
  int cut;  // the axes whose sizes are known only at run time. Their last box may be short.
  int loop;
  int stages;  // 2 if the next box's inputs arrive during the work on this one, and otherwise 1
  // The inputs; the results that leave in pieces; and those that are first added up from their
  // copies, which are dense and have the type of the arithmetic.
  int fetched, delivered, summed;
  int held;  // inputs that stay in registers through the loop, and so give up their memory
  BoxLayout of[kBoxTensors];

  PADDLE_OPS_INLINE constexpr bool moves(int tensor) const { return has(of[tensor].axes, loop); }
  PADDLE_OPS_INLINE constexpr int results() const { return delivered | summed; }

  // Those of some tensors that move along the loop.
  PADDLE_OPS_INLINE constexpr int moving(int tensors) const {
    for (int t = 0; t < kBoxTensors; ++t) tensors &= moves(t) ? ~0 : ~(1 << t);
    return tensors;
  }

  PADDLE_OPS_INLINE constexpr int count(int axes) const {
    int product = 1;
    for (int a = 0; a < kBoxRank; ++a) product *= has(axes, a) ? extent[a] : 1;
    return product;
  }

  // Axes that follow each other without a gap cost no division.
  PADDLE_OPS_INLINE constexpr Placing placing(int tensor, int axes) const {
    Placing placing{};
    for (int a = kBoxRank - 1, inside = 1, span = 0; a >= 0; --a) {
      if (!has(axes, a) || extent[a] == 1) continue;
      placing.divisor[a] = inside, placing.step[a] = of[tensor].stride[a] - span;
      inside *= extent[a], span = extent[a] * of[tensor].stride[a];
    }
    return placing;
  }

  PADDLE_OPS_INLINE constexpr int runs(int tensor) const {
    return count(of[tensor].axes & ~of[tensor].run_axes);
  }

  // The most pieces that a run touches, if a piece has `width` elements.
  PADDLE_OPS_INLINE constexpr int pieces_in_run(int tensor, int width) const {
    return (count(of[tensor].run_axes) + 2 * width - of[tensor].alignment - 1) / width;
  }
  PADDLE_OPS_INLINE constexpr bool has_whole_pieces(int tensor, int width) const {
    return of[tensor].alignment == width && count(of[tensor].run_axes) % width == 0;
  }
};

}  // namespace paddle_ops
