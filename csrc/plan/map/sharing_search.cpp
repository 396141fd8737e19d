#include "plan/map/sharing_search.h"

#include "plan/box/candidates.h"
#include "plan/box/estimate.h"
#include "plan/box/layout.h"

namespace paddle_ops::map {
namespace {

constexpr int kMostThreads = 512;
constexpr int kFunctorInstructions = 4;

// Each partial sum that goes to global memory has many terms, so that they take little of it.
bool has_long_parts(const Box& box) {
  constexpr int kFewestTerms = 16;
  for (int t = 0; t < kBoxTensors; ++t) {
    const int axes = box.of[t].axes;
    if (has(box.fetched, t) || !axes || !(box.cut & ~axes)) continue;
    if (box.moves(t) && box.count(~axes) < kFewestTerms) return false;
  }
  return true;
}

int access_cycles(const BoxProblem& problem, const Sharing& sharing, int tensor) {
  WarpPlaces places{};
  for (int a = 0; a < kBoxRank; ++a) {
    const int inside = sharing.threads(axes_after(a)), along = sharing.threads(1 << a);
    const int stride = sharing.thread_stride(tensor, a);
    for (int lane = 0; lane < 32 && along > 1; ++lane)
      places[lane] += lane / inside % along * stride;
  }
  const bool is_wide = has(sharing.box.summed, tensor);
  return bank_cycles(places, is_wide ? problem.wide_bytes() : problem.bytes(), 1);
}

// conflicts(tensor) gives the cycles of an access to it.
template <class Conflicts>
BoxWork work_of(const BoxProblem& problem, const Sharing& sharing, Conflicts conflicts) {
  const Box& box = sharing.box;
  const double warps = box.threads / 32, points = sharing.points();
  const int words = problem.wide_bytes() / 4;
  BoxWork work{warps * points * kFunctorInstructions * words, warps * 40, 0, 0, 32 + 8 * words};
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(problem.inputs | problem.results, t)) continue;
    const int own = sharing.points(box.of[t].axes);
    const bool is_input = has(problem.inputs, t), is_shared = own < points;
    if (is_shared || !is_input) work.registers += own * words;
    if (is_shared && !is_input) work.instructions += warps * points;
    if (!is_input && !box.moves(t)) continue;
    work.instructions += warps * own * (problem.bytes() == 2 ? 2 : 1);
    work.banks += warps * own * conflicts(t);
  }
  return work;
}

// Calls visit(sharing) for every way to choose the own points, from this axis on.
template <class Visit>
void for_each_share(const BoxProblem& problem, Sharing& sharing, int axis, Visit& visit) {
  Box& box = sharing.box;
  if (axis == kBoxRank) {
    if (sharing.threads() > kMostThreads) return;
    box.threads = round_up(sharing.threads(), 32);
    for (int t = 0; t < kBoxTensors; ++t) {
      const int copies = sharing.threads(~box.of[t].axes);
      if (has(problem.results, t) && copies != box.of[t].copies)
        lay_out_result(problem, box, t, copies);
    }
    return visit(sharing);
  }
  const int most =
      std::min(box.extent[axis], Sharing::kMostPoints / sharing.points(axes_before(axis)));
  for (int own = 1; own <= most; ++own) {
    if (box.extent[axis] % own) continue;
    sharing.own[axis] = own;
    for_each_share(problem, sharing, axis + 1, visit);
  }
}

template <class Visit>
void for_each_sharing(const BoxProblem& problem, Visit visit) {
  for (const Box& box : candidate_boxes(problem, has_long_parts)) {
    Sharing sharing{{}, box};
    for_each_share(problem, sharing, 0, visit);
  }
}

// An estimate that is quick, and too low, since it supposes that no accesses conflict.
double at_best(const BoxProblem& problem, Sharing sharing) {
  return estimate(problem, sharing.box, work_of(problem, sharing, [](int) { return 1; }));
}

// Chooses the padding, and returns the estimate.
double complete(const BoxProblem& problem, Sharing& sharing) {
  const BoxWork work = work_of(problem, sharing, [&](int t) {
    return pad_against_conflicts(problem, sharing.box, t, /*width=*/1,
                                 [&] { return access_cycles(problem, sharing, t); });
  });
  return estimate(problem, sharing.box, work);
}

}  // namespace

std::optional<Sharing> choose_sharing(const BoxProblem& problem) {
  Shortlist<Sharing> shortlist;
  for_each_sharing(
      problem, [&](const Sharing& sharing) { shortlist.add(at_best(problem, sharing), sharing); });
  return shortlist.best([&](Sharing& sharing) { return complete(problem, sharing); });
}

}  // namespace paddle_ops::map
