// Cutting a broadcast map into tiles and tasks. Users' own operators include this, so it has no
// source file.
#pragma once

#include "plan/map/thresholds.h"

namespace paddle_ops::map::plan_detail {

// Moves the innermost axes into the tile. One that fits in part stays behind, counted in tiles.
inline void cut_tile(Plan& plan, int64_t capacity) {
  constexpr int64_t kFarthest = 1 << 27;  // along one axis, so that a tile's offsets fit 32 bits
  Axes inside_out;
  int64_t inner = 1;
  plan.positions = kNever;
  while (plan.tasks.rank()) {
    Axis& axis = plan.tasks[plan.tasks.rank() - 1];
    const int64_t stride = *std::max_element(axis.stride.begin(), axis.stride.end());
    const int64_t most = std::min(capacity / inner, 1 + kFarthest / std::max<int64_t>(1, stride));
    if (axis.size <= most) {
      inner *= axis.size;
      inside_out.push(plan.tasks.remove(plan.tasks.rank() - 1));
      continue;
    }
    // Tiles of equal size, which start on whole vectors if they can.
    const int64_t unit = most >= 128 ? 32 : most >= 4 && inner % 4 ? 4 : 1;
    const int64_t length =
        round_up(ceil_div(axis.size, ceil_div(axis.size, most / unit * unit)), unit);
    if (length > 1) inside_out.push({length, axis.stride});
    plan.positions = axis.size * inner;
    axis.stride[kPosition] = inner;
    axis = axis.in_steps_of(length);
    break;
  }
  plan.tile = {};
  while (inside_out.rank()) plan.tile.push(inside_out.remove(inside_out.rank() - 1));
}

// The axis along which a task steps its tile: the longest summed one. Without a sum, it is the one
// along which the most inputs stand still, so that they are read once. Where tasks take runs of
// steps, a dense input does not count, since reading in order gains more.
inline int choose_loop(const Plan& plan, int inputs, const Thresholds& t) {
  int best = -1;
  int64_t best_merit = 0;
  for (int i = 0; i < plan.tasks.rank(); ++i) {
    const Axis& axis = plan.tasks[i];
    int64_t merit = std::min<int64_t>(axis.size, 4);
    for (int slot = 0; slot < inputs; ++slot)
      if (!axis.stride[slot] && axis.size > 2 && plan.tile.reach(slot))
        merit += !is_dense(plan.tile, slot) ? 8 : t.interleaves ? 4 : 0;
    if (plan.summed >= 0) merit = axis.stride[plan.summed] ? -1 : axis.size;
    if (merit >= best_merit) best = i, best_merit = merit;
  }
  return best;
}

// Shares the steps of that axis among tasks.
inline void split_loop(Plan& plan, int which, const Thresholds& t) {
  const bool sums = plan.summed >= 0;
  Axis whole = which < 0 ? Axis{1, {}} : plan.tasks[which];
  whole.stride[kStep] = 1;
  int64_t moved = 0;  // bytes, for each place and step
  for (int slot = 0; slot < kPosition; ++slot)
    if (whole.stride[slot] && is_dense(plan.tile, slot)) moved += info(plan.dtype).bytes;
  const int64_t steps = std::clamp(
      plan.tasks.count() / t.tasks, sums ? t.fewest_terms : 4,
      sums ? t.most_terms : std::max<int64_t>(4, t.place_bytes / std::max<int64_t>(1, moved)));
  int64_t pieces = ceil_div(whole.size, steps);
  // Every fourth step of an odd stride is aligned like the first.
  const auto is_odd = [](int64_t stride) { return stride > 4 && stride % 4; };
  if (t.interleaves && whole.size >= 2 * steps &&
      std::any_of(whole.stride.begin(), whole.stride.begin() + kPosition, is_odd))
    pieces = round_up(pieces, 4);
  const int64_t length = ceil_div(whole.size, pieces);
  plan.loop_length = whole.size;
  plan.loop = t.interleaves ? whole.in_steps_of(pieces) : Axis{length, whole.stride};
  if (which >= 0)
    plan.tasks[which] = t.interleaves ? Axis{pieces, whole.stride} : whole.in_steps_of(length);
}

// Each summed axis that is left goes into a task that has few terms so far, or else splits the sum.
inline void share_out_sums(Plan& plan, const Thresholds& t) {
  for (int i = plan.tasks.rank() - 1; i >= 0; --i) {
    Axis& axis = plan.tasks[i];
    if (axis.stride[plan.summed]) continue;
    if (!axis.stride[kStep] && plan.loop.size * plan.rounds.count() < t.fewest_terms) {
      plan.rounds.push(plan.tasks.remove(i));
    } else {
      axis.stride[plan.summed] = plan.parts * plan.sums;
      plan.parts *= axis.size;
    }
  }
}

// A tile gets at most `capacity` elements.
inline void arrange_tiles(Plan& plan, const Axes& axes, int inputs, int64_t capacity,
                          const Thresholds& t) {
  const int summed = plan.summed;
  if (summed >= 0) plan.sums = axes.reach(summed) + 1;
  int loop = -1;
  // If the tile steps along the row that it was cut from, a smaller tile gives a task more steps.
  for (;; capacity /= 2) {
    plan.tasks = axes;
    cut_tile(plan, capacity);
    loop = choose_loop(plan, inputs, t);
    const Axis row = axes.innermost();
    const bool finer = loop < 0 ? summed >= 0 && !row.stride[summed] && row.size > t.smallest_tile
                                : plan.tasks[loop].stride[kPosition] &&
                                      plan.tasks[loop].size < (summed < 0 ? 8 : 16);
    if (!finer || capacity <= t.smallest_tile) break;
  }
  split_loop(plan, loop, t);
  if (summed >= 0) share_out_sums(plan, t);
}

}  // namespace paddle_ops::map::plan_detail
