// The broadcast map: a functor of a few strided inputs, at every point of some axes. One of its
// outputs may be summed along the axes that it lacks.
//
// A kernel works on one tile at a time: the innermost axes, up to some thousand elements. A task
// moves its tile in steps along one outer axis. So the index arithmetic within a tile is done once
// for all steps, an input that does not move is read once, and a sum is kept apart for each place
// in the tile until the task ends. Short rows fill vectors as well as long ones.
//
// Users' own operators include this, so it has no source file.
#pragma once

#include <string>

#include "core/axes.h"
#include "core/dtype.h"
#include "plan/never.h"

namespace paddle_ops::map {

constexpr int kMostInputs = 4, kMostOutputs = 4;
constexpr int kFlatWidth = 8;
constexpr int kWidestVector = 64;         // bytes
constexpr int64_t kLargestGpuTile = 512;  // what a block of the CUDA kernel can hold

// An axis has a stride for each input, then for each output, and then for two counters: elements
// along the axis that tiles are cut from, and steps along the loop.
enum Slot { kOutput = kMostInputs, kPosition = kOutput + kMostOutputs, kStep, kSlots };
using Axis = AxisOf<kSlots>;
using Axes = AxesOf<kSlots, 10>;
using Offsets = Axes::Offsets;

struct Plan {
  DType dtype;
  int summed;  // an output's slot, or -1

  Axes tile;
  int64_t positions;  // a place in a tile exists if it and the tile's position add up to fewer
  Axes tasks;
  Axis loop;  // its size is the most steps that a task takes
  int64_t loop_length;
  Axes rounds;  // more summed axes, for each step of which a task runs its loop again
  // If several tasks share a sum, the summed output's strides lead into `parts` copies of it, which
  // are added in order afterwards. The cut depends on the shapes alone.
  int64_t parts, sums;
  bool fits_cache;      // so that nothing is gained by asking for memory early
  bool bypasses_cache;  // the outputs are too large to stay in it
  // All the axes, if a kernel may instead cut the output into runs of kFlatWidth, with 32-bit
  // indices.
  Axes flat;
  // All the axes, if a kernel may instead go row by row. Along the innermost, which fills the
  // widest vector, each tensor is contiguous or stands still, and some input moves.
  Axes rows;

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

inline std::string describe(const Plan& plan) {
  std::string tile = plan.tile.rank() ? "" : "1";
  for (const Axis& axis : plan.tile) tile += (tile.empty() ? "" : "x") + std::to_string(axis.size);
  return (plan.summed < 0 ? "map " : "map+sum ") + std::string(info(plan.dtype).name) +
         " tile=" + tile + " steps=" + std::to_string(plan.loop.size * plan.rounds.count()) +
         " tasks=" + std::to_string(plan.tasks.count()) +
         (plan.parts > 1 ? " parts=" + std::to_string(plan.parts) : "");
}

struct Job {
  Plan plan;
  // A null input is a constant, in the type of the arithmetic. A null output is dropped.
  const void* inputs[kMostInputs];
  alignas(16) unsigned char constants[kMostInputs][16];
  void* outputs[kMostOutputs];
  bool wide_sum;  // the summed output has the type of the arithmetic, not the plan's
};

}  // namespace paddle_ops::map
