// A rough model of a boxes kernel's time, by which the planners compare their choices.
#pragma once

#include "plan/box/problem.h"

namespace paddle_ops {

// What a block spends on computing one box, besides copying. Each counts for all of its warps.
struct BoxWork {
  double instructions;
  double setup;       // instructions that it needs only once for all its steps
  double banks;       // cycles of shared memory
  double arithmetic;  // cycles of the tensor cores or the float64 units
  int registers;      // of a thread
};

// The bytes that pass through L2 for each point of the problem, with a charge for every run.
double traffic(const BoxProblem& problem, const Box& box);

// Completes a box, whose threads and layouts are set, with its best stages. Returns the cycles for
// the whole problem, which are infinite if the box does not fit.
double estimate(const BoxProblem& problem, Box& box, const BoxWork& work);

}  // namespace paddle_ops
