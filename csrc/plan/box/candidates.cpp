#include "plan/box/candidates.h"

#include "plan/box/estimate.h"
#include "plan/box/layout.h"

namespace paddle_ops {
namespace {

// Each class of sizes ends at twice the bytes of the one before.
constexpr int kSmallestBytes = 6 << 10, kSizeClasses = 5, kKeptInClass = 5;
constexpr int kLargestBytes = kSmallestBytes << (kSizeClasses - 1);

// In rising order. Powers of two suit any size; a short axis is cut into equal parts instead.
std::vector<int> extents_along(const BoxProblem& problem, int axis) {
  constexpr int kLongestEvenlyCut = 256;
  const int size = problem.size[axis];
  if (has(problem.whole, axis)) return {size};
  const bool is_open = has(problem.open, axis), is_even = !is_open && size <= kLongestEvenlyCut;
  // The last box along an open axis may be nearly empty, so there must be several.
  const int longest = is_open ? size / 4 : size;
  std::vector<int> extents;
  for (int power = 1; power < std::min(longest, kLargestBytes); power *= 2)
    extents.push_back(is_even ? round_up(ceil_div(size, ceil_div(size, power)), ceil_div(power, 4))
                              : power);
  extents.push_back(longest);
  extents.erase(std::unique(extents.begin(), extents.end()), extents.end());
  return extents;
}

class Search {
 public:
  Search(const BoxProblem& problem, bool (*is_allowed)(const Box&))
      : problem_(problem), is_allowed_(is_allowed) {
    for (int a = 0; a < kBoxRank; ++a) extents_[a] = extents_along(problem, a), box_.extent[a] = 1;
    for (int t = 0; t < kBoxTensors; ++t) box_.of[t].axes = problem.axes_of(t);
    box_.fetched = problem.inputs;
    try_extents(0);
  }

  std::vector<Box> best() const {
    std::vector<Box> boxes;
    for (int size = kSizeClasses - 1; size >= 0; --size)
      for (const auto& [cost, box] : kept_[size]) boxes.push_back(box);
    return boxes;
  }

 private:
  int64_t bytes() const {
    int64_t elements = 0;
    for (int t = 0; t < kBoxTensors; ++t) {
      int64_t own = has(problem_.inputs | problem_.results, t);
      for (int a = 0; a < kBoxRank && own; ++a) own *= problem_.stride[t][a] ? box_.extent[a] : 1;
      elements += own;
    }
    return elements * problem_.bytes();
  }

  void try_extents(int axis) {
    if (axis == kBoxRank) return try_loops();
    for (const int extent : extents_[axis]) {
      box_.extent[axis] = extent;
      if (extent > 1 && bytes() > kLargestBytes) break;
      try_extents(axis + 1);
    }
    box_.extent[axis] = 1;
  }

  void try_loops() {
    box_.cut = problem_.open;
    for (int a = 0; a < kBoxRank; ++a) box_.cut |= (box_.extent[a] < problem_.size[a]) << a;
    int size = 0;
    const int64_t filled = bytes();
    // Blocks would have too little to do.
    if (box_.cut && filled <= kSmallestBytes / 2 && could_grow()) return;
    while (filled > kSmallestBytes << size) ++size;
    if (!box_.cut) box_.cut = 1;  // a loop of one step

    bool is_laid_out = false;
    for (box_.loop = 0; box_.loop < kBoxRank; ++box_.loop) {
      if (!has(box_.cut, box_.loop) || !is_allowed_(box_)) continue;
      if (!std::exchange(is_laid_out, true)) lay_out();
      if (wastes_pieces(filled)) return;
      auto& kept = kept_[size];
      const double cost = traffic(problem_, box_);
      if (kept.size() == kKeptInClass && cost >= kept.rbegin()->first) continue;
      kept.emplace(cost, box_);
      if (kept.size() > kKeptInClass) kept.erase(std::prev(kept.end()));
    }
  }

  // Whether much of the box lies in runs shorter than a piece. Other kernels gather those better.
  bool wastes_pieces(int64_t filled) const {
    for (int t = 0; t < kBoxTensors; ++t)
      if (has(box_.fetched | box_.delivered, t) && box_.runs(t) > 1 &&
          box_.count(box_.of[t].run_axes) < problem_.piece() &&
          2 * box_.runs(t) * kPieceBytes > filled)
        return true;
    return false;
  }

  bool could_grow() const {
    for (int a = 0; a < kBoxRank; ++a)
      if (box_.extent[a] < extents_[a].back()) return true;
    return false;
  }

  void lay_out() {
    for (int t = 0; t < kBoxTensors; ++t) {
      if (has(problem_.inputs, t)) lay_out_runs(problem_, box_, t);
      if (has(problem_.results, t)) lay_out_result(problem_, box_, t, 1);
    }
  }

  const BoxProblem& problem_;
  bool (*is_allowed_)(const Box&);
  std::vector<int> extents_[kBoxRank];
  Box box_{};
  std::multimap<double, Box> kept_[kSizeClasses];
};

}  // namespace

std::vector<Box> candidate_boxes(const BoxProblem& problem, bool (*is_allowed)(const Box&)) {
  return Search(problem, is_allowed).best();
}

}  // namespace paddle_ops
