// The boxes, and the ways to compute them, that are worth a closer look.
#pragma once

#include <cmath>
#include <vector>

#include "plan/box/problem.h"

namespace paddle_ops {

// For each of several sizes, the few boxes with the least traffic that `is_allowed`. They have
// their extents, their loop, and layouts without padding.
std::vector<Box> candidate_boxes(const BoxProblem& problem, bool (*is_allowed)(const Box&));

// The choices with the lowest quick estimates, which must never be above the full ones.
template <class Choice>
class Shortlist {
 public:
  void add(double at_best, const Choice& choice) {
    if (kept_.size() == kLength && at_best >= kept_.rbegin()->first) return;
    kept_.emplace(at_best, choice);
    if (kept_.size() > kLength) kept_.erase(std::prev(kept_.end()));
  }

  // complete(choice) finishes a choice, and gives its full estimate.
  template <class Complete>
  std::optional<Choice> best(Complete complete) {
    std::optional<Choice> best;
    double fewest = INFINITY;
    for (auto& [at_best, choice] : kept_) {
      if (at_best >= fewest) break;
      if (const double cycles = complete(choice); cycles < fewest) fewest = cycles, best = choice;
    }
    return best;
  }

 private:
  static constexpr size_t kLength = 256;
  std::multimap<double, Choice> kept_;
};

}  // namespace paddle_ops
