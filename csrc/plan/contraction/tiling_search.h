// Choosing the box of a product and its tiling, by estimating many.
#pragma once

#include "plan/box/problem.h"
#include "plan/contraction/tiling.h"

namespace paddle_ops::contraction {

// The members of BoxProblem::details.
enum Detail { kConjugatesX, kConjugatesY, kAddsInOrder, kMayUseTensorCores };

// Nothing, if no box fits.
std::optional<Tiling> choose_tiling(const BoxProblem& problem);

}  // namespace paddle_ops::contraction
