#include "plan/box/grid.h"

namespace paddle_ops {
namespace {

// With this many times the blocks that run at once, the last of them leave little of the GPU idle.
constexpr int64_t kWaves = 4;
// Steps that pay for starting a block, and a number after which a running sum loses accuracy.
constexpr int64_t kFewSteps = 3, kManySteps = 256;
// A block moves this many times the bytes that it copies once, if it can.
constexpr int64_t kReuse = 16;
constexpr int64_t kMostPartialSums = 3 << 19;

}  // namespace

BoxGrid::BoxGrid(const Box& box, const int64_t (&size)[kBoxRank], int multiprocessors) {
  for (int a = 0; a < kBoxRank; ++a) blocks[a] = ceil_div(size[a], box.extent[a]);
  const int64_t length = blocks[box.loop], others = count(~(1 << box.loop));
  const int64_t at_once = box.blocks * multiprocessors;
  int64_t elements[2] = {};  // that a block moves once, and at each step
  int64_t sums = 0;          // along the loop, in all blocks
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(box.fetched | box.results(), t)) continue;
    elements[box.moves(t)] += box.count(box.of[t].axes);
    if (has(box.summed, t) && !box.moves(t)) sums += box.count(box.of[t].axes) * others;
  }
  const int64_t paying = std::max(kFewSteps, kReuse * elements[0] / (elements[1] + 1));
  if (sums) {
    // Parts cost memory, so there is a single wave of blocks where that comes out even.
    const int64_t parts =
        8 * others <= at_once ? at_once / others : ceil_div(kWaves * at_once, others);
    const int64_t affordable = std::clamp<int64_t>(kMostPartialSums / sums, 1, parts);
    steps = std::min(std::max(ceil_div(length, affordable), paying), kManySteps);
  } else {
    steps = std::clamp<int64_t>(length * others / (kWaves * at_once), 1, paying);
  }
  blocks[box.loop] = ceil_div(length, steps);
  steps = ceil_div(length, blocks[box.loop]);
}

Boxed::Boxed(const BoxAxes& axes, const Box& box, int multiprocessors) : axes(axes), box(&box) {
  int64_t size[kBoxRank];
  for (int a = 0; a < kBoxRank; ++a) size[a] = a < axes.rank() ? axes[a].size : 1;
  grid = BoxGrid(box, size, multiprocessors);
}

bool Boxed::has_small_parts() const {
  int64_t parts = 0, inputs = 0;
  for (int t = 0; t < kBoxTensors; ++t) {
    if (has(box->fetched, t)) inputs += axes.reach(t) + 1;
    if (has(box->summed, t) && grid.parts(*box, t) > 1)
      parts += grid.parts(*box, t) * (axes.reach(t) + 1);
  }
  return parts <= std::max(kMostPartialSums, inputs / 16);
}

}  // namespace paddle_ops
