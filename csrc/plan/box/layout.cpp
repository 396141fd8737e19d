#include "plan/box/layout.h"

#include <numeric>

namespace paddle_ops {

void lay_out_runs(const BoxProblem& problem, Box& box, int tensor, Padding padding) {
  const int piece = problem.piece(), bytes = problem.bytes();
  const int* const global = problem.stride[tensor];
  const auto is_round = [&](int stride) {
    return padding.round && stride * bytes % padding.round == 0 &&
           stride * bytes >= padding.shortest;
  };
  BoxLayout& layout = box.of[tensor];
  layout = {problem.axes_of(tensor), {}, 0, has(problem.aligned, tensor) ? piece : 1, 0, 1, 0};

  int span = 1;
  for (bool may_grow = true; may_grow && !is_round(span);) {
    const int a = std::find(global, global + kBoxRank, span) - global;
    if (a == kBoxRank || box.extent[a] == 1) break;
    layout.run_axes |= 1 << a, layout.stride[a] = span;
    span *= box.extent[a];
    may_grow = !has(box.cut, a);
  }
  for (int a = 0; a < kBoxRank; ++a) {
    const int steps = !has(layout.run_axes, a) ? 1 : has(box.cut, a) ? box.extent[a] : 0;
    layout.alignment = std::gcd(layout.alignment, steps * (global[a] % piece));
  }

  // No two runs may share a piece, wherever they start.
  span = round_up(span, layout.alignment) + piece - layout.alignment;
  for (int a = kBoxRank - 1; a >= 0; --a) {
    if (!global[a] || has(layout.run_axes, a) || box.extent[a] == 1) continue;
    int stride = span + ((global[a] - span) & (piece - 1));
    // Whole pieces, as nearly as they reach the gap.
    if (is_round(stride))
      stride += ((padding.gap - stride / piece * kPieceBytes) & (2 * padding.gap - 1)) / bytes;
    layout.stride[a] = stride;
    span = stride * box.extent[a];
  }
  layout.size = round_up(span, piece);
}

void lay_out_result(const BoxProblem& problem, Box& box, int tensor, int copies) {
  const int axes = problem.axes_of(tensor), self = 1 << tensor;
  box.delivered &= ~self, box.summed &= ~self;
  if (copies == 1 && !(box.cut & ~axes)) {
    box.delivered |= self;
    return lay_out_runs(problem, box, tensor);
  }
  box.summed |= self;
  // Copies of an odd size start in different banks.
  BoxLayout& layout = box.of[tensor] = {axes, {}, 0, 1, box.count(axes) | 1, copies, 0};
  for (int a = 0; a < kBoxRank; ++a)
    if (has(axes, a)) layout.stride[a] = box.count(axes & axes_after(a));
}

void place_tensors(DType dtype, Box& box, int stages) {
  const int bytes = info(dtype).bytes;
  // The same memory serves before the loop, during it, and after it.
  int ends[3] = {};
  box.stages = stages;
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(box.fetched | box.results(), t)) continue;
    BoxLayout& layout = box.of[t];
    if (has(box.fetched, t)) layout.copies = box.moves(t) ? stages : 1;
    const bool sums = has(box.summed, t);
    int& end = ends[has(box.held, t) ? 0 : sums && !box.moves(t) ? 2 : 1];
    layout.start = end;
    end += round_up(layout.copies * layout.size * (sums ? std::max(4, bytes) : bytes), 128);
  }
  box.shared_bytes = std::max({ends[0], ends[1], ends[2]});
}

int widest_access(const BoxProblem& problem, const Box& box, int tensor, int axes) {
  const BoxLayout& layout = box.of[tensor];
  int along = kBoxRank - 1;
  while (along >= 0 && (!has(axes, along) || box.extent[along] == 1)) --along;
  if (along < 0 || !has(layout.run_axes, along) || layout.stride[along] != 1) return 1;
  // Every other stride in the run is a multiple of this extent.
  return std::gcd(std::gcd(problem.piece(), layout.alignment), box.extent[along]);
}

int bank_cycles(const WarpPlaces& places, int element_bytes, int width) {
  const int unit = std::max(4, element_bytes * width), banks = 128 / unit;
  // Wide accesses are served 128 bytes at a time, or 256 if the lanes share them in pairs.
  const auto is_paired = [&](int distance) {
    for (int lane = 0; lane < 32; ++lane)
      if (places[lane] != places[lane ^ distance]) return false;
    return true;
  };
  const int together = banks == 32 || !(is_paired(1) || is_paired(2)) ? banks : 2 * banks;
  int cycles = 0;
  for (int first = 0; first < 32; first += together) {
    int asked[32][32], count[32] = {};
    for (int lane = first; lane < first + together; ++lane) {
      const int address = places[lane] * element_bytes / unit, bank = address & (banks - 1);
      int* const end = asked[bank] + count[bank];
      if (std::find(asked[bank], end, address) == end) asked[bank][count[bank]++] = address;
    }
    cycles += *std::max_element(count, count + banks);
  }
  return cycles;
}

}  // namespace paddle_ops
