// Choosing and launching an instance of the tiny kernel.
#include "cuda/contraction/tiny.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace tiny;

constexpr KernelTemplate kKernel{"cuda/contraction/tiny.cuh", "tiny::tiny_kernel"};

// Elements of a row that a thread takes, where alignment allows. They are one store.
template <class T>
constexpr int kWide = std::min<int>(4, 16 / sizeof(T));

// The role whose innermost axis is the result's contiguous one.
const Axes& row_role(const Plan& plan) {
  for (const Axes* role : {&plan.m, &plan.n})
    if (role->innermost().stride[kOut] == 1) return *role;
  return plan.batch;
}

// A thread reads an operand only once if that stays put along the axis of its repeats. But repeats
// along a short row of the result would cut each store of a warp into small pieces.
const Axis* repeated_axis(const Plan& plan, int repeats) {
  const Axis& lane = plan.batch[plan.lane];
  const bool both_move = lane.stride[kX] && lane.stride[kY];
  const bool is_short = lane.size * lane.stride[kOut] < kWarp * repeats;
  for (int i = plan.lane - 1; i >= 0 && (both_move || is_short); --i) {
    const Axis& axis = plan.batch[i];
    if (axis.size >= kFullLanes / 2 && !(axis.stride[kX] && axis.stride[kY])) return &axis;
  }
  return &lane;
}

template <class T, class Index>
void launch_tiny(const Job& job, int width, int length, void* partials, const Runtime& runtime) {
  const int repeats = repeats_for<T>(width, length);
  const Plan& plan = job.plan;
  const Axes& rows = row_role(plan);
  AxesOf<4, Axes::kCapacity> threads;
  const Axis* const repeated = repeated_axis(plan, repeats);
  AxisOf<4> lane{};
  for (const Axes* role : {&plan.batch, &plan.m, &plan.n}) {
    for (const Axis& axis : *role) {
      const int64_t step = &axis == rows.end() - 1 ? width : 1;
      const AxisOf<4> counted{
          axis.size / step,
          {axis.stride[kX] * step, axis.stride[kY] * step, axis.stride[kOut] * step, 0}};
      &axis == repeated ? void(lane = counted) : threads.push(counted);
    }
  }
  // The lane axis becomes chunks of `repeats` rows of slots; a thread takes one slot of each row.
  lane.stride[kPosition] = 1;
  const int64_t slots = std::min<int64_t>(kWarp, ceil_div(lane.size, repeats));
  threads.push(lane.in_steps_of(slots * repeats));
  threads.push({slots, lane.stride});
  threads.order_by(kOut);

  TinyJob<T, Index> arguments{{job, partials},
                              Indexer<Index, 4>(threads),
                              Indexer<Index, 2>(plan.k),
                              Index(threads.count()),
                              Index(lane.size),
                              {},
                              Index(rows.innermost().stride[kY]),
                              {is_packable<T>(plan, plan.k, kX, job.x, kChunk),
                               is_packable<T>(plan, plan.k, kY, job.y, kChunk)},
                              is_packable<T>(plan, rows, kY, job.y, width)};
  std::copy_n(lane.in_steps_of(slots).stride.begin(), 4, arguments.step);
  launch<T, Index>(kKernel, {width, length},
                   {ceil_div(threads.count(), kThreads), kThreads, plan.parts}, runtime, arguments);
}

template <class T>
void launch_specialised(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const int64_t terms = plan.k.count();
  const int length = plan.k.rank() <= 1 && terms <= kChunk ? terms : 0;
  const Axes& rows = row_role(plan);
  const Offsets along = rows.innermost().stride;
  // Exchanging complex operands would change the order of rounding.
  if (!kIsComplex<T> && (!along[kX] || !along[kY]) &&
      is_packable<T>(plan, rows, kOut, job.out, kWide<T>))
    return launch_tiny<T, int32_t>(along[kX] ? swap_operands(job) : job, kWide<T>, length, partials,
                                   runtime);
  launch_tiny<T, int32_t>(job, 1, length, partials, runtime);
}

}  // namespace

void contract_tiny(const Job& job, void* partials, const Runtime& runtime) {
  visit_types(job.plan, [&](auto element, auto index) {
    using T = decltype(element);
    if (job.plan.is_specialised && job.plan.has_short_indices && !std::is_integral_v<T>)
      return launch_specialised<T>(job, partials, runtime);
    launch_tiny<T, decltype(index)>(job, 1, 0, partials, runtime);
  });
}

}  // namespace paddle_ops::cuda
