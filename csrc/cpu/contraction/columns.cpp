// The columns kernel: dot products of columns, such as a sum over the channels of two images.
// Neighbouring results have neighbouring terms, so nothing needs staging.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/planes.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int64_t kColumns = 1024;  // in a task, at most
constexpr int64_t kRows = 4;        // read side by side: more would lose the hardware's prefetcher

template <class T>
PADDLE_OPS_KERNEL void run_task(const Job& job, void* partials, const Offsets& at, int64_t part,
                                int64_t columns) {
  const Plan& plan = job.plan;
  const Offsets down = plan.k.innermost().stride;
  const int64_t first = part * plan.part_length;
  const int64_t last = std::min(plan.k.count(), first + plan.part_length);
  Wide<T> sums[kColumns / kLanes<T>];
  std::fill_n(sums, ceil_div(columns, kLanes<T>), Wide<T>{});
  const auto add_rows = [&](const Offsets& k_at, int64_t rows) {
    for_each_vector<T>(columns, [&](int64_t i, auto used) {
      const T* x = static_cast<const T*>(job.x) + at[kX] + k_at[kX] + i;
      const T* y = static_cast<const T*>(job.y) + at[kY] + k_at[kY] + i;
      Wide<T> sum = sums[i / kLanes<T>];
      for (int64_t row = 0; row < rows; ++row)
        sum = multiply_add(conjugate_if(plan.conjugate[kX], load(x + row * down[kX], used)),
                           conjugate_if(plan.conjugate[kY], load(y + row * down[kY], used)), sum);
      sums[i / kLanes<T>] = sum;
    });
  };
  for_each_run(plan.k, first, last, std::max(kRows, kColumns / columns), add_rows);
  with_destination<T>(job, partials, part, [&](auto* out, auto alpha) {
    for_each_vector<T>(columns, [&](int64_t i, auto used) {
      store(out + at[kOut] + i, scaled(sums[i / kLanes<T>], alpha), used);
    });
  });
}

}  // namespace

void contract_columns(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis lane = plan.batch[plan.lane];
  const int64_t width = round_up(ceil_div(lane.size, ceil_div(lane.size, kColumns)), kFullLanes);
  Axes blocks = plan.batch;
  blocks[plan.lane] = lane.in_steps_of(width);
  for (const Axes* side : {&plan.m, &plan.n})
    for (const Axis& axis : *side) blocks.push(axis);
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const double cycles = 4.0 * kParts<T> * plan.part_length * ceil_div(width, kLanes<T>);
    share(runtime, plan.parts * blocks.count(), cycles, [&](int64_t begin, int64_t end) {
      for (Cursor block(blocks, begin); begin < end; ++begin, block.advance())
        run_task<T>(job, partials, block.offsets(), begin / blocks.count(),
                    std::min(width, lane.size - block.index(plan.lane) * width));
    });
  });
}

}  // namespace paddle_ops::cpu
