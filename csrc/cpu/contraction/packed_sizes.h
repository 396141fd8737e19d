// How large the packed kernel's blocks are. A block is some rows of x times some columns of y, over
// `depth` terms of the sum. In float32:
//
//             tile     y, at most   rows in a block
//   scalar    6 x 2    256 x 192    768
//   AVX2      6 x 16   256 x 192    768
//   AVX-512   6 x 64   512 x 192    768
//   NEON      6 x 16   256 x 192    768
#pragma once

#include "cpu/contraction/micro_kernel.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::cpu::packed {

using namespace contraction;

// A block of y, 256 by kBlockColumns, takes 192 kB: well inside any recent L2. Processors with
// AVX-512 have room for twice that, and then pass over the running sums half as often.
constexpr int kDepth = isa::kVectorBytes == 64 ? 512 : 256;
template <class T>
constexpr int kBlockColumns = 768 / sizeof(Acc<T>);
constexpr int kBlockRows = 768;  // y is packed again for each block of rows

// A batch is interleaved if its matrices lie between each other's rows, in x and in the result.
// Its blocks have about this many rows, so that the next matrix finds them still in the cache.
constexpr int kInterleavedRows = 48;

// Memory serves contiguous runs of up to this many bytes slowly.
constexpr size_t kShortRun = 4 * kLine;

// Whether the next block of y is prefetched during this one. That costs more than it saves if x has
// many rows, or if a single strip of tiles reads each prepacked panel from end to end.
template <class T>
bool prefetches_y(const Plan& plan) {
  const bool whole_panels = holds_panels(plan) && kTileVectors<T> * sizeof(Wide<T>) == kPanelBytes;
  return plan.m.count() <= 240 && !(whole_panels && plan.m.count() <= kTileRows);
}

// A prefetched block shares the cache with the current one, so both are shallower. The depth fixes
// the order of addition, so it must depend on the plan alone, and not on the number of threads.
template <class T>
int64_t block_depth(const Plan& plan) {
  return !prefetches_y<T>(plan) ? kDepth : holds_panels(plan) ? 128 : 256;
}

// Whether a block covers its whole part of the sum, so that no running sums need to be kept.
template <class T>
bool takes_one_pass(const Plan& plan) {
  return plan.part_length <= block_depth<T>(plan);
}

// If each row of a tall result is made of separate contiguous runs, a block takes one run. Its
// tiles then write straight to the result, in the order of its memory.
template <class T>
int64_t block_columns(const Plan& plan) {
  const Axis run = plan.n.innermost();
  const int64_t n = plan.n.count(), blocks = ceil_div(n, kBlockColumns<T>);
  const bool writes_runs = std::is_same_v<T, Acc<T>> && !holds_panels(plan) &&
                           plan.part_length <= kDepth && run.stride[kOut] == 1;
  const bool fills_tiles =
      run.size % kLanes<T> == 0 && run.size >= 2 * kLanes<T> && run.size <= kBlockColumns<T>;
  if (blocks > 1 && plan.m.count() >= kBlockRows && writes_runs && fills_tiles) return run.size;
  return round_up(ceil_div(n, blocks), kTileVectors<T> * kLanes<T>);
}

}  // namespace paddle_ops::cpu::packed
