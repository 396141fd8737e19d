// The broadcast map: a functor of a few strided inputs, at every point of some axes. One of its
// outputs may be summed along the axes that it lacks.
//
// The general kernel works on one tile at a time: the innermost axes, up to a few thousand
// elements. A task moves its tile in steps along one outer axis. So the index arithmetic within a
// tile is done once for all steps, an input that does not move is read once, and a sum is kept
// apart for each place in the tile until the task ends. Short rows fill vectors as well as long
// ones.
//
// Users' own operators include this, so it has no source file.
#pragma once

#include <string>

#include "core/axes.h"
#include "core/dtype.h"
#include "plan/box/grid.h"
#include "plan/never.h"

namespace paddle_ops::map {

constexpr int kMostInputs = 4, kMostOutputs = 4;
constexpr int kWidestVector = 64;         // bytes
constexpr int64_t kLargestGpuTile = 512;  // what a block of the CUDA kernel can hold

// An axis has a stride for each input, then for each output, and then for two counters: elements
// along the axis that tiles are cut from, and steps along the loop.
enum Slot { kOutput = kMostInputs, kPosition = kOutput + kMostOutputs, kStep, kSlots };
using Axis = AxisOf<kSlots>;
using Axes = AxesOf<kSlots, 10>;
using Offsets = Axes::Offsets;

enum class Kernel {
  tiles,
  // CPU, without a sum. Row by row, where the tensors lie. Along the innermost axis, which fills
  // the widest vector, each tensor is contiguous or stands still, and some input moves.
  rows,
  // GPU, for our own functors. It is compiled for the problem, and sums any number of outputs.
  boxes
};

// The kernels that are compiled for a functor, besides `tiles`.
struct FunctorKernels {
  bool rows, boxes;
};

struct Sharing;

struct Plan {
  DType dtype;
  Kernel kernel;
  int summed;           // an output's slot, or -1
  bool fits_cache;      // so that prefetching gains nothing
  bool bypasses_cache;  // the outputs are too large to stay in it

  Axes axes;  // all of them, but not for the tiles kernel

  // For the boxes kernel only.
  Boxed boxed;
  const Sharing* sharing = nullptr;

  // The rest is for the tiles kernel only.
  Axes tile;
  int64_t positions =
      0;  // an element of a tile exists if its place plus kPosition is less than this
  Axes tasks;
  Axis loop{};  // its size is the most steps that a task takes
  int64_t loop_length = 0;
  Axes rounds;  // more summed axes, for each step of which a task runs its loop again
  // If several tasks share a sum, the summed output's strides lead into `parts` copies of it, each
  // of `sums` elements, which are added in order afterwards. The split depends on the shapes alone.
  int64_t parts = 1, sums = 0;

  int steps_from(int64_t first) const {
    return std::min(loop.size, ceil_div(loop_length - first, loop.stride[kStep]));
  }
};

// Whether a tensor holds a tile's elements one after the other.
inline bool is_dense(const Axes& tile, int slot) {
  int64_t pitch = 1;
  for (int i = tile.rank() - 1; i >= 0; pitch *= tile[i--].size)
    if (tile[i].stride[slot] != pitch) return false;
  return true;
}

#ifndef __CUDACC_RTC__
// The kernel's name and the sizes, as `explain` prints them.
inline std::string describe(const Plan& plan) {
  const auto sizes = [](const Axes& axes) {
    std::string text;
    for (const Axis& axis : axes) text += (text.empty() ? "" : "x") + std::to_string(axis.size);
    return text.empty() ? "1" : text;
  };
  const std::string dtype = info(plan.dtype).name;
  if (plan.kernel == Kernel::boxes)
    return "boxes " + dtype + " shape=" + sizes(plan.axes) + describe(plan.boxed);
  if (plan.kernel == Kernel::rows) return "rows " + dtype + " shape=" + sizes(plan.axes);
  return (plan.summed < 0 ? "tiles " : "tiles+sum ") + dtype + " tile=" + sizes(plan.tile) +
         " steps=" + std::to_string(plan.loop.size * plan.rounds.count()) +
         " tasks=" + std::to_string(plan.tasks.count()) +
         (plan.parts > 1 ? " split=" + std::to_string(plan.parts) : "");
}
#endif

struct Job {
  Plan plan;
  // A null input is a constant, in the type of the arithmetic. A null output is dropped.
  const void* inputs[kMostInputs];
  alignas(16) unsigned char constants[kMostInputs][16];
  void* outputs[kMostOutputs];
  bool wide_sum;  // the summed output has the type of the arithmetic, not the plan's
};

}  // namespace paddle_ops::map
