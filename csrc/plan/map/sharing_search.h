// Choosing the box of a broadcast map and how its threads share it, by estimating many.
#pragma once

#include "plan/box/problem.h"
#include "plan/map/sharing.h"

namespace paddle_ops::map {

// Nothing, if no box fits.
std::optional<Sharing> choose_sharing(const BoxProblem& problem);

}  // namespace paddle_ops::map
