// The blocks that cover a problem with boxes. Unlike the box, they follow the exact sizes.
#pragma once

#include <string>

#include "core/axes.h"
#include "plan/box/box.h"

namespace paddle_ops {

using BoxAxes = AxesOf<kBoxTensors, kBoxRank>;

struct BoxGrid {
  // Along each axis. Block i along the loop takes box i, and then every blocks[loop]-th.
  int64_t blocks[kBoxRank] = {};
  int64_t steps = 0;  // the most that a block takes

  BoxGrid() = default;
  BoxGrid(const Box& box, const int64_t (&size)[kBoxRank], int multiprocessors);

  int64_t count(int axes = ~0) const {
    int64_t product = 1;
    for (int a = 0; a < kBoxRank; ++a) product *= has(axes, a) ? blocks[a] : 1;
    return product;
  }

  // If several blocks share a result's sums, each writes a part, and those are added afterwards.
  int64_t parts(const Box& box, int result) const { return count(~box.of[result].axes); }
};

// A problem as the boxes kernels take it.
struct Boxed {
  BoxAxes axes;
  BoxGrid grid;
  const Box* box = nullptr;

  Boxed() = default;
  Boxed(const BoxAxes& axes, const Box& box, int multiprocessors);

  // Whether the parts of sums take little memory, or little beside the inputs.
  bool has_small_parts() const;
};

#ifndef __CUDACC_RTC__
// As `explain` prints it.
inline std::string describe(const Boxed& boxed) {
  std::string text = " box=" + std::to_string(boxed.box->extent[0]);
  for (int a = 1; a < boxed.axes.rank(); ++a) text += "x" + std::to_string(boxed.box->extent[a]);
  return text + " steps=" + std::to_string(boxed.grid.steps);
}
#endif

}  // namespace paddle_ops
