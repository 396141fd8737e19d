// The thresholds of the broadcast map: each one's name, its value on the CPU, and on a GPU. In
// Python, their names begin with "map_". plan.h says what tiles, tasks and steps are.
#pragma once

#include "plan/map/plan.h"
#include "plan/thresholds.h"

namespace paddle_ops::map {

struct Thresholds : NamedThresholds {
  explicit Thresholds(const Hardware& of) : NamedThresholds(of.backend, "map_"), hardware(of) {}

  const Hardware& hardware;

  // A task takes as many steps as still leave this many tasks.
  PADDLE_OPS_THRESHOLD(tasks, 128, 4096);
  // Without a sum, it takes no more than move this many bytes for each element of its tile. On the
  // GPU, halving or doubling either of these two moved no case by over 16%, and gained nothing.
  PADDLE_OPS_THRESHOLD(place_bytes, 512, 96);
  // With a sum, its steps lie between these. Fewer need much scratch memory; more lose accuracy.
  PADDLE_OPS_THRESHOLD(fewest_terms, 16, 32);
  PADDLE_OPS_THRESHOLD(most_terms, 128, 128);
  // 1 if neighbouring tasks take neighbouring steps; 0 if each takes a run of steps.
  PADDLE_OPS_THRESHOLD(interleaves, 0, 1);

  // The most elements in a tile. On the CPU, this was 5% faster than 2048.
  PADDLE_OPS_THRESHOLD(largest_tile, 8192, kLargestGpuTile);
  // The most for an output of under `uncached_bytes`. It keeps the buffers in L1.
  PADDLE_OPS_THRESHOLD(cached_tile, 2048, kLargestGpuTile);
  // To give a task more steps, a long row is cut into tiles as small as this.
  PADDLE_OPS_THRESHOLD(smallest_tile, 8192, 128);
  // A problem whose output has fewer bytes than this is taken to be in L2, and is not prefetched.
  PADDLE_OPS_THRESHOLD(cached_bytes, 512 << 10, 0);

  // The rows kernel takes rows of at least this many bytes.
  PADDLE_OPS_THRESHOLD(shortest_row, 64, kNever);
  // ATen takes rows of 8- and 16-bit integers from this length, which is two of its vectors.
  PADDLE_OPS_THRESHOLD(aten_row, 128, kUnused);
};

}  // namespace paddle_ops::map
