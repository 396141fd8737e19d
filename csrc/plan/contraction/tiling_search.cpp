#include "plan/contraction/tiling_search.h"

#include <cmath>
#include <numeric>

#include "plan/box/candidates.h"
#include "plan/box/estimate.h"
#include "plan/box/layout.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::contraction {
namespace {

constexpr int kMostThreads = 256, kMostSumWords = 64, kMostHeldWords = 96;

// A block sums along its loop only.
bool sums_along_loop_only(const Box& box) {
  return !(box.cut & ~box.of[kOut].axes & ~(1 << box.loop));
}

// The cycles of shared memory for a warp's first access to a tensor.
int access_cycles(const BoxProblem& problem, const Tiling& tiling, int tensor) {
  const Box& box = tiling.box;
  const TaskOrder task_of = tiling.task_order();
  const LineOrder line_of[] = {tiling.line_order(kX), tiling.line_order(kY)};
  const Placing matrix_at = box.placing(tensor, tiling.batch_axes()),
                term_at = box.placing(tensor, tiling.k_axes()),
                side_at[] = {box.placing(tensor, tiling.side_axes(kX)),
                             box.placing(tensor, tiling.side_axes(kY))};
  const int tasks = tiling.tasks(), terms = tiling.terms();
  WarpPlaces places;
  for (int lane = 0; lane < 32; ++lane) {
    const Task task = task_of(std::min(lane / tiling.lanes(), tasks - 1));
    const int across = lane % tiling.lanes() / 4, along = lane % tiling.lanes_along();
    const auto line_at = [&](int operand, int own_lane) {
      const int line = line_of[operand](task.tile[operand], own_lane, 0);
      return side_at[operand](std::min(line, line_of[operand].count - 1));
    };
    const int term = std::min(task.slice * tiling.chunk + tiling.term_order()(along, 0), terms - 1);
    places[lane] =
        matrix_at(task.matrix) + (tensor == kOut ? line_at(kX, across) + line_at(kY, 2 * along) +
                                                       task.slice * box.of[kOut].size
                                                 : line_at(tensor, across) + term_at(term));
  }
  return bank_cycles(places, has(box.summed, tensor) ? problem.wide_bytes() : problem.bytes(),
                     tiling.width[tensor]);
}

int sum_words(const BoxProblem& problem, const Tiling& tiling) {
  const bool is_double = tiling.on_tensor_cores && problem.bytes() > 2;
  return tiling.own[kX] * tiling.own[kY] * (tiling.on_tensor_cores ? 2 : 1) *
         (is_double ? 2 : problem.wide_bytes() / 4);
}

// `conflicts` are the cycles of an access to each tensor.
BoxWork work_of(const BoxProblem& problem, const Tiling& tiling, const int (&conflicts)[3]) {
  const bool in_warps = tiling.on_tensor_cores, is_half = problem.bytes() == 2;
  const double warps = ceil_div(tiling.tasks() * tiling.lanes(), 32);
  const double chunks = ceil_div(ceil_div(tiling.terms(), tiling.chunk), tiling.slices());
  const double terms = chunks * tiling.chunk / tiling.lanes_along();  // of a thread
  int lines = tiling.own[kX] + tiling.own[kY], held_words = 0;
  const int tile = tiling.own[kX] * tiling.own[kY];

  double instructions = 0, banks = 0, arithmetic = 0, holding = 0;
  for (const int operand : {kX, kY}) {
    const double elements = terms * tiling.own[operand], loads = elements / tiling.width[operand];
    if (has(tiling.box.held, operand)) {
      held_words = elements * (is_half ? 0.5 : 2), lines -= tiling.own[operand];
      holding = 2 * loads * conflicts[operand];
      continue;
    }
    const bool comes_in_pairs = tiling.along_k[operand] && tiling.width[operand] > 1;
    const double converting = !in_warps        ? is_half
                              : !is_half       ? problem.bytes() == 4
                              : comes_in_pairs ? 0
                                               : 0.5;
    instructions += loads + converting * elements, banks += loads * conflicts[operand];
    if (in_warps && problem.bytes() == 4) arithmetic += 2 * elements;
  }
  // The terms' places are constants, unless the lanes or the slices must find their own.
  if (tiling.row_of_terms() < tiling.terms() && (in_warps || tiling.slices() > 1))
    instructions += (in_warps ? terms / tiling.even_terms() : chunks) * (6 + lines);
  if (in_warps) {
    const double products = terms * tile / (is_half ? 8 : 2);
    instructions += products;
    arithmetic = std::max(arithmetic, products * (is_half ? 0.8 : 4));
  } else {
    const double products = terms * tile * (is_complex(problem.dtype) ? 4 : 1);
    instructions += products;
    if (is_double(problem.dtype)) arithmetic = products / 2;
  }

  const double results = tile * (in_warps ? 2 : 1), stores = results / tiling.width[kOut];
  const double writing = (is_half ? 1.7 : 1) * results + 2 * stores,
               finding = 20 + 4 * (lines + tiling.own[kX] + tiling.own[kY]);
  const int words = problem.wide_bytes() / 4;
  BoxWork work{warps * instructions, holding * tiling.box.threads / 32, warps * banks,
               warps * arithmetic,
               30 + held_words + sum_words(problem, tiling) +
                   lines * (2 + std::min(in_warps && is_half ? 2 : 4, tiling.step * words))};
  // With fewer, the assembler refuses the float64 tensor cores' instruction.
  if (in_warps && !is_half) work.registers = std::max(work.registers, 72);
  (warps * 32 > tiling.box.threads ? work.instructions : work.setup) += warps * finding;
  if (tiling.box.moves(kOut))
    work.instructions += warps * writing, work.banks += warps * stores * conflicts[kOut];
  return work;
}

// Sets the accesses of a tiling that has its tile and slices: the widest that the layouts allow.
void choose_accesses(const BoxProblem& problem, Tiling& tiling) {
  const Box& box = tiling.box;
  const bool in_warps = tiling.on_tensor_cores;
  const int most_terms = in_warps || tiling.own[kX] + tiling.own[kY] > 4 ? 4 : 8;
  tiling.step = in_warps && problem.bytes() == 2 ? 4 : 1;
  for (const int operand : {kX, kY}) {
    const int terms = std::min(most_terms, widest_access(problem, box, operand, tiling.k_axes()));
    tiling.along_k[operand] = terms > 1;
    tiling.group[operand] = std::gcd(
        tiling.own[operand], widest_access(problem, box, operand, tiling.side_axes(operand)));
    tiling.width[operand] = terms > 1 ? terms : tiling.group[operand];
    tiling.step = std::max(tiling.step, terms);
  }
  // A lane on tensor cores has two neighbouring groups of columns.
  const int storable = widest_access(problem, box, kOut, tiling.side_axes(kY));
  tiling.group[kY] =
      std::max(tiling.group[kY], std::gcd(tiling.own[kY], storable / (in_warps + 1)));
  if (in_warps && storable == 1) tiling.group[kY] = tiling.along_k[kY] ? 1 : tiling.width[kY];
  tiling.width[kOut] = std::gcd(tiling.group[kY] * (in_warps + 1), storable);

  // Whole rows of terms spare the divisions that find each term, if there are enough to share.
  const int rows = tiling.terms() / tiling.row_of_terms();
  const bool by_rows = !in_warps && (rows > 1 || tiling.slices() == 1) && rows >= tiling.slices();
  tiling.chunk = by_rows ? tiling.row_of_terms() : tiling.step * tiling.lanes_along();
}

// The lines that a thread may own. Each is the fewest that need so many tiles.
std::vector<int> own_counts(int lines, int lanes_across, int unit, int most) {
  std::vector<int> counts;
  const auto tiles = [&](int own) { return ceil_div(lines, own * lanes_across); };
  for (int own = unit; own <= most; own += unit)
    if (own == unit || tiles(own) < tiles(own - unit) || (own % 4 == 0 && tiles(own) > 1))
      counts.push_back(own);
  return counts;
}

// Calls visit(tiling) with the slices and threads that may suit a tile.
template <class Visit>
void for_each_sharing(const BoxProblem& problem, Tiling tiling, Visit& visit) {
  Box& box = tiling.box;
  const int lanes = tiling.tasks() * tiling.lanes();
  const bool may_slice = !has(problem.details, kAddsInOrder);
  for (int threads = kMostThreads, last = 0; threads >= 32; threads /= 2) {
    // A thread whose sums last through the loop has one task.
    const int rounds = ceil_div(lanes, threads);
    if (rounds > 1 && (!box.moves(kOut) || rounds > 16 || threads < 128)) break;
    const int most_slices = ceil_div(tiling.terms(), 4 * tiling.lanes_along());
    const int slices = may_slice ? std::clamp(threads / lanes, 1, most_slices) : 1;
    box.threads = round_up(ceil_div(lanes * slices, rounds), 32);
    if (std::exchange(last, box.threads * slices) == box.threads * slices) continue;
    if (slices != box.of[kOut].copies) lay_out_result(problem, box, kOut, slices);
    choose_accesses(problem, tiling);
    visit(tiling);
  }
}

// The same for tilings that keep an operand in registers: each warp has one tile of it.
template <class Visit>
void for_each_holding(const BoxProblem& problem, Tiling tiling, Visit& visit) {
  Box& box = tiling.box;
  const int held = box.moves(kX) ? kY : kX, warps = tiling.tiles(held);
  const int bytes = tiling.own[held] * ceil_div(tiling.terms(), 4) * (problem.bytes() == 2 ? 2 : 8);
  if (box.moves(held) || !box.moves(kOut) || box.count(tiling.batch_axes()) > 1 ||
      bytes > 4 * kMostHeldWords)
    return;
  box.held = 1 << held;
  choose_accesses(problem, tiling);
  for (int sharers = 1; sharers <= tiling.tiles(1 - held); sharers *= 2) {
    box.threads = 32 * warps * sharers;
    if (box.threads <= kMostThreads) visit(tiling);
  }
}

template <class Visit>
void for_each_tiling(const BoxProblem& problem, Visit visit) {
  for (const Box& box : candidate_boxes(problem, sums_along_loop_only)) {
    Tiling tiling{};
    tiling.box = box;
    tiling.conjugate[kX] = has(problem.details, kConjugatesX);
    tiling.conjugate[kY] = has(problem.details, kConjugatesY);
    for (int in_warps = has(problem.details, kMayUseTensorCores); in_warps >= 0; --in_warps) {
      tiling.on_tensor_cores = in_warps;
      const int across = tiling.lanes_across(), most = in_warps ? 8 : 12;
      for (const int rows : own_counts(tiling.lines(kX), across, 1 + in_warps, most)) {
        for (const int columns : own_counts(tiling.lines(kY), across, 1, most)) {
          tiling.own[kX] = rows, tiling.own[kY] = columns;
          if (sum_words(problem, tiling) > kMostSumWords) continue;
          for_each_sharing(problem, tiling, visit);
          if (in_warps) for_each_holding(problem, tiling, visit);
        }
      }
    }
  }
}

// An estimate that is quick, and too low, since it supposes that no accesses conflict.
double at_best(const BoxProblem& problem, Tiling tiling) {
  const auto cycles = [&](int t) { return 1 + (tiling.width[t] * problem.bytes() == kPieceBytes); };
  return estimate(problem, tiling.box,
                  work_of(problem, tiling, {cycles(kX), cycles(kY), cycles(kOut)}));
}

// Chooses the order of the tasks or terms, and the padding, and returns the estimate.
double complete(const BoxProblem& problem, Tiling& tiling) {
  const Tiling given = tiling;
  const bool has_choice =
      given.on_tensor_cores
          ? given.step > 1 && !given.along_k[kX] && !given.along_k[kY]
          : given.box.count(given.batch_axes()) > 1 && given.tiles(kX) * given.tiles(kY) > 1;
  double fewest = INFINITY;
  for (int choice = 0; choice <= has_choice; ++choice) {
    Tiling trial = given;
    (given.on_tensor_cores ? trial.spreads_terms : trial.batch_is_inner) = choice;
    int conflicts[3];
    for (const int t : {kX, kY, kOut})
      conflicts[t] = pad_against_conflicts(problem, trial.box, t, trial.width[t],
                                           [&] { return access_cycles(problem, trial, t); });
    const double cycles = estimate(problem, trial.box, work_of(problem, trial, conflicts));
    if (cycles < fewest) fewest = cycles, tiling = trial;
  }
  return fewest;
}

}  // namespace

std::optional<Tiling> choose_tiling(const BoxProblem& problem) {
  Shortlist<Tiling> shortlist;
  for_each_tiling(problem,
                  [&](const Tiling& tiling) { shortlist.add(at_best(problem, tiling), tiling); });
  return shortlist.best([&](Tiling& tiling) { return complete(problem, tiling); });
}

}  // namespace paddle_ops::contraction
