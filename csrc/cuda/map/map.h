// Launching the map's tiles kernel. Users' own operators include this, so it has no source file.
#pragma once

#include "cuda/map/map.cuh"
#include "cuda/parts.h"

namespace paddle_ops::cuda {
namespace map_detail {

inline Layout::Layout(const Job& job, int input_count, int bytes[kPosition])
    : tile(job.plan.tile), tasks(job.plan.tasks), rounds(job.plan.rounds) {
  const Plan& plan = job.plan;
  std::copy_n(plan.loop.stride.begin(), +kSlots, step);
  std::copy_n(job.inputs, kMostInputs, inputs);
  std::copy_n(job.outputs, kMostOutputs, outputs);
  std::memcpy(constants, job.constants, sizeof constants);
  positions = plan.positions, loop_length = plan.loop_length, summed = plan.summed;
  places = plan.tile.count(), most_steps = plan.loop.size, round_count = plan.rounds.count();

  anchor = -1, anchor_misplaced = 0;
  for (int slot = 0; slot < kPosition; ++slot) {
    const void* data = slot >= kOutput      ? outputs[slot - kOutput]
                       : slot < input_count ? inputs[slot]
                                            : nullptr;
    if (!data || slot == summed || plan.tile.innermost().stride[slot] != 1) continue;
    // An output matters most, and then an input that moves.
    if (slot < kOutput && anchor >= 0 && (step[anchor] || !step[slot])) continue;
    anchor = step[slot] % kWidth ? -1 : slot;
    anchor_misplaced = anchor < 0 ? 0 : reinterpret_cast<uintptr_t>(data) / bytes[slot] % kWidth;
  }

  AxesOf<1, Axes::kCapacity> parts_of_tile[2];
  int64_t pitch = places;
  for (const Axis& axis : plan.tile) {
    pitch /= axis.size;
    parts_of_tile[summed >= 0 && !axis.stride[summed]].append({axis.size, {pitch}});
  }
  kept = Indexer<int32_t, 1>(parts_of_tile[0]), folded = Indexer<int32_t, 1>(parts_of_tile[1]);
  kept_count = parts_of_tile[0].count(), folded_count = parts_of_tile[1].count();
  team = std::min<int64_t>(kWarp, next_power_of_two(ceil_div(folded_count, kWidth)));
}

template <class Functor, class T, bool Sums>
void launch_map(const Functor& functor, const Job& job, const Runtime& runtime) {
  using S = Signature<Functor, T>;
  using A = Acc<T>;
  const Plan& plan = job.plan;
  if (plan.tile.count() > kLargestGpuTile) throw std::length_error("paddle_ops: too large a tile");
  int bytes[kPosition];
  for (int slot = 0; slot < kPosition; ++slot)
    bytes[slot] =
        slot == kConditionOf<Functor> || (slot >= kOutput && S::kIsPredicate) ? 1 : sizeof(T);
  Arguments<Functor> arguments{{job, S::kInputs, bytes}, functor};
  Layout& layout = arguments.layout;
  void* const out = plan.summed < 0 ? nullptr : job.outputs[plan.summed - kOutput];
  const Scratch<A> scratch(runtime, plan.parts > 1 ? plan.parts * plan.sums : 0);
  layout.partials = job.wide_sum && plan.parts == 1 ? out : scratch.data();

  bool shifts = layout.anchor_misplaced;
  for (const Axis& axis : plan.tasks)
    shifts |= layout.anchor >= 0 && axis.size > 1 && axis.stride[layout.anchor] % kWidth;
  const int threads = round_up(ceil_div(layout.places + shifts * (kWidth - 1), kWidth), kWarp);
  const Grid grid{plan.tasks.count(), threads, 1, out ? layout.places * sizeof(A) : 0};
#ifdef __CUDACC__
  launch(map_kernel<Functor, T, Sums>, grid, runtime, arguments);
#else
  launch<Functor, T>({"cuda/map/elementwise.cuh", "map_detail::map_kernel"}, {Sums}, grid, runtime,
                     arguments);
#endif
  if constexpr (Sums) {
    if (plan.parts == 1) return;
    job.wide_sum
        ? add_parts(static_cast<A*>(out), scratch.data(), plan.sums, plan.parts, 1, runtime)
        : add_parts(static_cast<T*>(out), scratch.data(), plan.sums, plan.parts, 1, runtime);
  }
}

}  // namespace map_detail

// Without Sums, the job must have no summed output, and the kernel is leaner.
template <bool Sums, class Functor>
void map(const Functor& functor, const map::Job& job, const Runtime& runtime) {
  visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
    map_detail::launch_map<Functor, decltype(element), Sums>(functor, job, runtime);
  });
}

}  // namespace paddle_ops::cuda
