// Planning the broadcast map. Users' own operators include this, so it has no source file.
#pragma once

#include "plan/map/thresholds.h"

namespace paddle_ops::map {
namespace plan_detail {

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

// The longest summed axis. Without a sum, the axis along which the most work on inputs is saved; a
// back end that takes runs of steps gains more from reading dense ones in order.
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

// Tiles stream large dense floats better, since they write those past the cache. But they would
// have to copy rows with gaps between them, and to convert 16-bit floats in passes of their own.
inline bool suits_rows(const Plan& plan, const Axes& axes, const Thresholds& t) {
  const Axis row = axes.innermost();
  const int bytes = std::max(4, info(plan.dtype).bytes);
  const int lanes = kWidestVector / (plan.dtype >= DType::complex64 ? bytes / 2 : bytes);
  if (row.size < std::max<int64_t>(lanes, t.shortest_row / bytes) ||
      *std::max_element(row.stride.begin(), row.stride.begin() + kMostInputs) != 1)
    return false;
  bool has_gaps = false;
  for (int slot = 0; slot < kMostInputs && axes.rank() > 1; ++slot)
    has_gaps |= row.stride[slot] && axes[axes.rank() - 2].stride[slot] > row.size;
  return plan.fits_cache || has_gaps || !is_real_float(plan.dtype);
}

}  // namespace plan_detail

// The axes come in the outputs' memory order, and none is empty. Outputs must be dense.
inline Plan plan(DType dtype, const Axes& axes, int inputs, int summed, const Thresholds& t) {
  using namespace plan_detail;
  Plan plan;
  plan.dtype = dtype, plan.summed = summed, plan.parts = 1;
  plan.sums = summed < 0 ? 0 : axes.reach(summed) + 1;
  plan.bypasses_cache = axes.count() >= t.hardware.uncached_bytes / info(dtype).bytes;
  plan.fits_cache = !plan.bypasses_cache && axes.count() < t.cached_bytes / info(dtype).bytes;
  if (summed < 0 && axes.innermost().size >= kFlatWidth && axes.count() % kFlatWidth == 0 &&
      std::max({axes.count(), axes.reach(0), axes.reach(1)}) < t.hardware.largest_short_index)
    plan.flat = axes;
  if (summed < 0 && suits_rows(plan, axes, t)) plan.rows = axes;
  int loop = -1;
  int64_t capacity = t.largest_tile;
  if (plan.fits_cache) capacity = std::min(capacity, t.cached_tile);
  // A long row that is the loop as well is cut finer, to give its task several steps.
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
  return plan;
}

}  // namespace paddle_ops::map
