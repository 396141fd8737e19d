#include "plan/box/estimate.h"

#include <cmath>

#include "plan/box/grid.h"
#include "plan/box/layout.h"

namespace paddle_ops {
namespace {

// All figures in this file were fitted to the times of some thousands of boxes on an H200.
// For each cycle and multiprocessor: bytes, bytes, and a warp's instructions as we count them.
constexpr double kMemoryRate = 20, kCacheRate = 32, kIssueRate = 5;
// What a run costs besides its bytes. One that ends inside a piece is written partly by elements.
constexpr double kRunBytes = 55, kRaggedRunBytes = 250;
// In cycles. The last is for each byte of results, which a block must send before it goes on.
constexpr double kMemoryLatency = 800, kInstructionLatency = 1.5, kStepLatency = 600,
                 kByteLatency = 0.06;

double bytes_of(const BoxProblem& problem, const Box& box, int tensor) {
  const int axes = box.of[tensor].axes;
  if (has(box.summed, tensor))
    return box.count(axes) * problem.wide_bytes() * (box.cut & ~axes ? 3 : 1);
  const bool is_ragged =
      has(box.delivered, tensor) && !box.has_whole_pieces(tensor, problem.piece());
  return box.count(axes) * problem.bytes() +
         (is_ragged ? kRaggedRunBytes : kRunBytes) * box.runs(tensor);
}

// Copying one tensor's box.
BoxWork copying(const BoxProblem& problem, const Box& box, int tensor) {
  const BoxLayout& layout = box.of[tensor];
  if (has(box.summed, tensor)) {
    const double warps = ceil_div(layout.size, 32);
    return {warps * (50 + 5 * layout.copies), 0, warps * (layout.copies + 2), 0, 0};
  }
  const int runs = box.runs(tensor);
  const double warps = ceil_div(runs * box.pieces_in_run(tensor, problem.piece()), 32);
  const bool is_ragged = !box.has_whole_pieces(tensor, problem.piece());
  const double ends =
      is_ragged && has(box.delivered, tensor) ? ceil_div(2 * runs * problem.piece(), 32) : 0;
  return {warps * (20 + 30 * (runs > 1) + 30 * is_ragged) + 80 * ends, 0, 6 * warps + 4 * ends, 0,
          0};
}

// How many blocks a multiprocessor runs at once.
int blocks_at_once(const BoxProblem& problem, int threads, int registers, int shared_bytes) {
  constexpr int kReservedBytes = 1024, kRegistersOfQuarter = 512;  // for each lane
  if (shared_bytes > problem.shared_bytes || registers > 255) return 0;
  const int most_warps = problem.compute_capability == 75 ? 32 : 48;
  const int warps = std::min<int>(most_warps, kRegistersOfQuarter / round_up(registers, 8) * 4);
  return std::min({16, warps * 32 / threads,
                   (problem.shared_bytes + kReservedBytes) / (shared_bytes + kReservedBytes)});
}

// The cycles for moving each tensor once.
double floor_cycles(const BoxProblem& problem) {
  double bytes = 0;
  for (int t = 0; t < kBoxTensors; ++t) {
    double own = has(problem.inputs | problem.results, t) * problem.bytes();
    for (int a = 0; a < kBoxRank; ++a) own *= problem.stride[t][a] ? problem.size[a] : 1;
    bytes += own;
  }
  return bytes / kMemoryRate / problem.multiprocessors;
}

}  // namespace

double traffic(const BoxProblem& problem, const Box& box) {
  constexpr double kTypicalSteps = 16;
  const double steps =
      std::min<double>(kTypicalSteps, ceil_div(problem.size[box.loop], box.extent[box.loop]));
  double bytes = 0;
  for (int t = 0; t < kBoxTensors; ++t)
    if (has(box.fetched | box.results(), t))
      bytes += bytes_of(problem, box, t) / (box.moves(t) ? 1 : steps);
  for (int a = 0; a < kBoxRank; ++a)
    bytes *= double(ceil_div(problem.size[a], box.extent[a])) / problem.size[a];
  return bytes;
}

double estimate(const BoxProblem& problem, Box& box, const BoxWork& work) {
  // Once for a block, and at each step.
  double bytes[2] = {}, banks[2] = {0, work.banks}, written = 0;
  const double warps = box.threads / 32;
  double instructions[2] = {work.setup + 50 * warps, work.instructions + 10 * warps};
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(box.fetched | box.results(), t)) continue;
    const BoxWork copy = copying(problem, box, t);
    const int when = box.moves(t);
    if (when && has(box.delivered, t)) written += box.count(box.of[t].axes) * problem.bytes();
    bytes[when] += bytes_of(problem, box, t);
    instructions[when] += copy.instructions, banks[when] += copy.banks;
  }
  int64_t size[kBoxRank];
  std::copy_n(problem.size, kBoxRank, size);
  const double floor = floor_cycles(problem);

  std::tuple best{double(INFINITY), 1, 0};
  for (const int stages : {1, 2}) {
    place_tensors(problem.dtype, box, stages);
    box.blocks = blocks_at_once(problem, box.threads, work.registers, box.shared_bytes);
    if (!box.blocks) continue;
    const BoxGrid grid(box, size, problem.multiprocessors);
    const double steps =
        double(ceil_div(size[box.loop], box.extent[box.loop])) / grid.blocks[box.loop];
    const auto in_block = [steps](const double (&cost)[2]) { return cost[0] + steps * cost[1]; };
    const double blocks = std::max(1.0, double(grid.count()) / problem.multiprocessors);
    const double computing =
        kStepLatency + instructions[1] / warps * kInstructionLatency + written * kByteLatency;
    const double waits[2] = {
        kMemoryLatency + instructions[0] / warps * kInstructionLatency,
        stages == 1 ? computing + kMemoryLatency : std::max(computing, kMemoryLatency)};
    // Parts are written and then read.
    double memory = floor;
    for (int t = 0; t < kBoxTensors; ++t)
      if (has(box.summed, t) && grid.parts(box, t) > 1)
        memory += 2 * blocks * (box.moves(t) ? steps : 1) * box.count(box.of[t].axes) *
                  problem.wide_bytes() / kMemoryRate;
    // The busiest unit decides, but others that come near it slow it down.
    double sum = 0;
    for (const double cycles :
         {memory, blocks * in_block(bytes) / kCacheRate,
          blocks * in_block(instructions) / kIssueRate, 0.9 * blocks * in_block(banks),
          1.15 * blocks * steps * work.arithmetic,
          std::max(1.0, blocks / box.blocks) * in_block(waits)})
      sum += (cycles * cycles) * (cycles * cycles);
    best = std::min(best, {std::sqrt(std::sqrt(sum)), stages, box.blocks});
  }
  const auto [cycles, stages, blocks] = best;
  box.blocks = blocks;
  place_tensors(problem.dtype, box, stages);
  return cycles;
}

}  // namespace paddle_ops
