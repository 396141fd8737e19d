// Laying a box out in shared memory.
#pragma once

#include "plan/box/problem.h"

namespace paddle_ops {

// A stride that is a multiple of `round`, and at least `shortest`, grows to an odd multiple of
// `gap`, which moves its steps to other banks. All three count bytes.
struct Padding {
  int round = 0, gap = 0, shortest = 0;
};

// For a tensor that is copied in pieces.
void lay_out_runs(const BoxProblem& problem, Box& box, int tensor, Padding padding = {});

// For a result with this many partial sums. It is delivered in pieces if it needs no more adding.
void lay_out_result(const BoxProblem& problem, Box& box, int tensor, int copies);

// Sets the stages, every start, and the bytes of shared memory.
void place_tensors(DType dtype, Box& box, int stages);

// The most neighbours along the innermost of `axes` that one access can always take.
int widest_access(const BoxProblem& problem, const Box& box, int tensor, int axes);

// The cycles that shared memory takes to serve a warp, whose lanes each access so many bytes.
using WarpPlaces = std::array<int, 32>;
int bank_cycles(const WarpPlaces& places, int element_bytes, int width);

// Gives a tensor the padding with the fewest cycles() for accesses of a width, and returns those.
template <class Cycles>
int pad_against_conflicts(const BoxProblem& problem, Box& box, int tensor, int width,
                          Cycles cycles) {
  constexpr Padding kPaddings[] = {{128, 16}, {64, 16}, {128, 32},   {32, 16},
                                   {128, 64}, {16, 32}, {2, 16, 96}, {2, 32, 96}};
  int fewest = cycles();
  BoxLayout best = box.of[tensor];
  const int dense = best.size, without_conflicts = ceil_div(width * problem.bytes(), 4);
  for (const Padding padding : kPaddings) {
    if (fewest <= without_conflicts || has(box.summed, tensor)) break;
    // The ends of a result's runs would be stored an element at a time.
    if (padding.round < kPieceBytes && !has(box.fetched, tensor)) break;
    lay_out_runs(problem, box, tensor, padding);
    if (box.of[tensor].size == dense || box.of[tensor].size > dense * 8 / 5) continue;
    if (const int found = cycles(); found < fewest) fewest = found, best = box.of[tensor];
  }
  box.of[tensor] = best;
  return fewest;
}

}  // namespace paddle_ops
