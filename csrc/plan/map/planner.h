// Choosing the kernel of a broadcast map. Users' own operators include this, so it
// has no source file.
#pragma once

#include "plan/map/tiles.h"

namespace paddle_ops::map {

// The axes come in the outputs' memory order, and none is empty. Outputs must be dense.
struct Problem {
  DType dtype;
  const Axes& axes;
  int inputs;
  int summed;  // an output's slot, or -1
  FunctorKernels compiled;
  int threads = 1;
};

// The same with all its outputs, however many are summed. The job has its data, and no constants.
struct WholeProblem {
  DType dtype;
  const Axes& axes;
  const Job& job;
};
// False if it has no plan for them. plan_boxes is one, which users' operators cannot link to.
using WholePlanner = bool (*)(Plan&, const WholeProblem&, const Thresholds&);

namespace plan_detail {

// Tiles stream large dense floats better, since they write those past the cache. But they would
// have to copy rows with gaps between them, and to convert 16-bit floats in passes of their own.
inline bool suits_rows(const Problem& p, bool is_large, const Thresholds& t) {
  if (p.summed >= 0 || !p.compiled.rows || !t.hardware.vector_bytes) return false;
  const Axis row = p.axes.innermost();
  const int bytes = wide_bytes(p.dtype);
  const int lanes = kWidestVector / (is_complex(p.dtype) ? bytes / 2 : bytes);
  if (row.size < std::max<int64_t>(lanes, t.shortest_row / bytes) ||
      *std::max_element(row.stride.begin(), row.stride.begin() + kMostInputs) != 1)
    return false;
  bool has_gaps = false;
  for (int slot = 0; slot < kMostInputs && p.axes.rank() > 1; ++slot)
    has_gaps |= row.stride[slot] && p.axes[p.axes.rank() - 2].stride[slot] > row.size;
  return !is_large || has_gaps || !is_real_float(p.dtype);
}

}  // namespace plan_detail

inline Plan plan(const Problem& p, const Thresholds& t) {
  using namespace plan_detail;
  const int64_t count = p.axes.count(), bytes = info(p.dtype).bytes;
  Plan plan;
  plan.dtype = p.dtype, plan.summed = p.summed;
  // The threads decide only how results are stored, since the tiles set the order of a sum.
  const bool is_large = t.hardware.outgrows_cache(count, bytes, /*threads=*/1);
  plan.bypasses_cache = t.hardware.outgrows_cache(count, bytes, p.threads);
  plan.fits_cache = !is_large && count < t.cached_bytes / bytes;
  if (suits_rows(p, is_large, t)) {
    plan.kernel = Kernel::rows, plan.axes = p.axes;
  } else {
    plan.kernel = Kernel::tiles;
    const int64_t capacity = is_large ? t.largest_tile : std::min(t.largest_tile, t.cached_tile);
    arrange_tiles(plan, p.axes, p.inputs, capacity, t);
  }
  return plan;
}

}  // namespace paddle_ops::map
