// The packed kernel: a cache-blocked matrix product over any axes and strides.
//
// The result is cut into blocks, which threads take as tasks. A block is computed in strips of a
// few rows, and a strip in tiles, each of which is summed in registers. An operand that a tile
// cannot read in place is first packed into panels: one vector's width of its rows or columns, term
// after term.
#include "core/visit.h"
#include "cpu/contraction/packed_workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace packed;

// Rough cycles for one matrix of the batch, with vectors along `side`, the axes of `operand`.
template <class T>
double estimate_cycles(const Plan& plan, const Axes& other, const Axes& side, int operand) {
  const double rows = other.count(), depth = plan.k.count();
  const double vectors = ceil_div(side.count(), kLanes<T>);
  const Axis inner = side.innermost();
  // A vector that spans several runs is read number by number, and written run by run.
  const double runs = side.rank() > 1 ? double{kLanes<T>} / inner.size : 0;
  const double copying = inner.size >= kLanes<T> ? 1 : runs > 1 ? kLanes<T> : 3;
  const double packing = inner.stride[operand] == 1 ? copying : 3;
  const double writing = inner.stride[kOut] == 1 ? std::max(1.0, 6 * runs) : 2 * kLanes<T>;
  return kParts<T> * vectors * (depth * (kParts<T> * rows / 2 + packing) + rows * writing);
}

template <class T>
void run_packed(const Job& job, void* partials, double cycles_per_matrix, const Runtime& runtime) {
  constexpr int kCyclesPerBlock = 200, kCyclesPerRow = 16;  // to set up, besides the arithmetic
  const Tasks<T> tasks(job.plan, runtime.threads());
  const double cycles =
      kCyclesPerBlock + kCyclesPerRow * tasks.rows() + cycles_per_matrix / tasks.per_matrix();
  share(runtime, tasks.count(), cycles, [&](int64_t begin, int64_t end) {
    if constexpr (kHasDotTiles<T>) {
      if (takes_one_pass<T>(job.plan) && suits_dot_tiles<T>(job.plan)) {
        DotWorker<T> worker(job);
        return tasks.run(worker, begin, end);
      }
    }
    PanelWorker<T> worker(job, partials, tasks, runtime);
    tasks.run(worker, begin, end);
  });
}

}  // namespace

void contract_packed(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Plan& plan = job.plan;
    // Vectors run along the columns of y, so x and y change places if x suits that better.
    const double straight = estimate_cycles<T>(plan, plan.m, plan.n, kY);
    const double swapped = estimate_cycles<T>(plan, plan.n, plan.m, kX);
    run_packed<T>(straight <= swapped || holds_panels(plan) ? job : swap_operands(job), partials,
                  std::min(straight, swapped), runtime);
  });
}

}  // namespace paddle_ops::cpu
