// The broadcast kernel. A block is a task, and each thread keeps a few neighbouring places of the
// tile throughout. It moves them as one access in every tensor where it finds them contiguous and
// aligned, and loads several steps before it uses any.
#pragma once

#include "cuda/indexer.cuh"
#include "cuda/parts.cuh"
#include "cuda/values.cuh"
#include "math/functor.h"
#include "plan/broadcast.h"

namespace paddle_ops::cuda {
namespace broadcast_detail {

using namespace broadcast_map;

constexpr int kWidth = 4;  // a thread's places
constexpr int kMostThreads = kLargestGpuTile / kWidth + kWarp;

// A functor with `kCostly` is bound by arithmetic, so unrolling it would only cost build time.
template <class Functor, class = void>
constexpr bool kIsCostly = false;
template <class Functor>
constexpr bool kIsCostly<Functor, std::void_t<decltype(Functor::kCostly)>> = true;

// Everything that does not depend on the functor.
struct Layout {
  Indexer<int32_t, kPosition> tile;
  Indexer<int64_t, kSlots, int32_t> tasks, rounds;
  // The tile's kept and summed axes, as places in the tile.
  Indexer<int32_t, 1> kept, folded;
  int64_t step[kSlots], positions, loop_length;
  const void* inputs[kMostInputs];
  alignas(16) unsigned char constants[kMostInputs][16];
  void* outputs[kMostOutputs];
  void* partials;
  int places, most_steps, round_count, summed, kept_count, folded_count, team;
  int anchor;            // the tensor that threads are aligned to, or -1 to spread their places out
  int anchor_misplaced;  // elements from an aligned address to its start

  Layout(const Job& job, int input_count, int bytes[kPosition]);
};

template <class Functor>
struct Arguments {
  Layout layout;
  Functor functor;
};

// One tensor, as a thread sees it during a round.
template <class Stored>
struct Access {
  Stored* data;
  int64_t step;
  bool packed;

  __device__ __forceinline__ Access(const void* tensor, int64_t base, int64_t step,
                                    const OffsetsOf<int32_t, kPosition> (&at)[kWidth], int slot,
                                    bool even)
      : data(static_cast<Stored*>(const_cast<void*>(tensor)) + base), step(step) {
    packed = even && step % kWidth == 0 &&
             reinterpret_cast<uintptr_t>(data + at[0][slot]) % alignof(Pack<Stored, kWidth>) == 0;
#pragma unroll
    for (int e = 1; e < kWidth; ++e) packed &= at[e][slot] == at[0][slot] + e;
  }
};

// Sums the block's places along the tile's summed axes, a team of lanes for each result.
template <class T>
__device__ __noinline__ void write_sums(const Layout& job, const Acc<T>* places, int present,
                                        int64_t offset) {
  const int lane = threadIdx.x & (job.team - 1), teams = blockDim.x / job.team;
  for (int first = 0; first < job.kept_count; first += teams) {
    const int result = first + threadIdx.x / job.team;
    const int start = result < job.kept_count ? job.kept(result)[0] : present;
    Acc<T> sum{};
    if (start < present)
      for (int term = lane; term < job.folded_count; term += job.team)
        sum = sum + places[start + job.folded(term)[0]];
    for (int distance = job.team / 2; distance > 0; distance /= 2)
      sum = sum + exchange(sum, distance);
    if (lane || start >= present) continue;
    if (job.partials) {
      static_cast<Acc<T>*>(job.partials)[offset + result] = sum;
    } else {
      static_cast<T*>(job.outputs[job.summed - kOutput])[offset + result] = narrow<T>(sum);
    }
  }
}

template <class Offsets>
__device__ __forceinline__ int64_t offset_in(const Offsets& offsets, int slot) {
  int64_t offset = 0;
#pragma unroll
  for (int i = 0; i < kPosition; ++i) offset = i == slot ? offsets[i] : offset;
  return offset;
}

template <class Functor, class T, bool Sums>
__global__ void __launch_bounds__(kMostThreads)
    map_kernel(const __grid_constant__ Arguments<Functor> arguments) {
  using S = Signature<Functor, T>;
  using A = Acc<T>;
  using Out = typename S::StoredOutput;
  // About 128 bytes in flight for each thread.
  constexpr int depth = kIsCostly<Functor> ? 1 : std::clamp<int>(32 / sizeof(T) / S::kInputs, 1, 4);
  const Layout& job = arguments.layout;
  const auto task = job.tasks(blockIdx.x);
  const int task_steps = std::min<uint32_t>(
      job.most_steps, uint32_t(job.loop_length - task[kStep] - 1) / uint32_t(job.step[kStep]) + 1);

  int places[kWidth];
  OffsetsOf<int32_t, kPosition> at[kWidth];
  const int shift = (job.anchor_misplaced + offset_in(task, job.anchor)) & (kWidth - 1);
#pragma unroll
  for (int e = 0; e < kWidth; ++e) {
    places[e] = job.anchor < 0 ? threadIdx.x + e * blockDim.x : threadIdx.x * kWidth + e - shift;
    if (places[e] < 0 || places[e] >= job.places) places[e] = -1;
    at[e] = job.tile(max(places[e], 0));
  }

  A sums[kWidth] = {};
  for (int round = 0; round < (Sums ? job.round_count : 1); ++round) {
    auto base = task;
    if (Sums && round) {
      const auto further = job.rounds(round);
      unroll<kSlots>([&](int slot) { base.of[slot] += further[slot]; });
    }
    // Only a task's last tile can end early, unless all of them do.
    const int64_t last = job.positions - base[kPosition] - (task_steps - 1) * job.step[kPosition];
    int steps[kWidth], most = 0;
    bool even = true;
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      steps[e] = places[e] < 0         ? 0
                 : places[e] < last    ? task_steps
                 : job.step[kPosition] ? task_steps - 1
                                       : 0;
      most = max(most, steps[e]), even &= steps[e] == steps[0];
    }

    Pack<T, kWidth> values[S::kInputs][depth] = {};
    Pack<uint8_t, kWidth> conditions[depth] = {};
    const auto held = [&](auto i) -> auto& {
      if constexpr (i == kConditionOf<Functor>) {
        return conditions;
      } else {
        return values[i];
      }
    };
    for (int step = 0; step < most; step += depth) {
      unroll<S::kInputs>([&](auto i) {
        using Stored = typename S::template Stored<i>;
        if (!job.inputs[i] || (step && !job.step[i])) return;
        const Access<Stored> from(job.inputs[i], base[i] + step * job.step[i], job.step[i], at, i,
                                  even);
        if (from.packed) {
#pragma unroll
          for (int d = 0; d < depth; ++d)
            if (step + d < most)
              held(i)[d] = load_pack<kWidth>(from.data + d * from.step + at[0][i]);
        } else {
#pragma unroll
          for (int n = 0; n < depth * kWidth; ++n)
            if (const int d = n / kWidth, e = n % kWidth; step + d < steps[e])
              held(i)[d].of[e] = from.data[d * from.step + at[e][i]];
        }
      });

      Pack<Out, kWidth> results[S::kOutputs][depth];
#pragma unroll
      for (int n = 0; n < depth * kWidth; ++n) {
        const int d = n / kWidth, e = n % kWidth;
        const auto outputs = S::call(arguments.functor, [&](auto i) {
          using Argument = typename S::template Argument<i>;
          return select(job.inputs[i] != nullptr, widen(held(i)[d].of[e]),
                        *reinterpret_cast<const Argument*>(job.constants[i]));
        });
        unroll<S::kOutputs>([&](int o) {
          results[o][d].of[e] = narrow<Out>(outputs[o]);
          if constexpr (Sums) {
            if (kOutput + o == job.summed && step + d < steps[e]) sums[e] = sums[e] + outputs[o];
          }
        });
      }

      unroll<S::kOutputs>([&](int o) {
        const int slot = kOutput + o;
        if (!job.outputs[o] || (Sums && slot == job.summed)) return;
        const Access<Out> to(job.outputs[o], base[slot] + step * job.step[slot], job.step[slot], at,
                             slot, even);
        if (to.packed) {
#pragma unroll
          for (int d = 0; d < depth; ++d)
            if (step + d < most) store_pack(to.data + d * to.step + at[0][slot], results[o][d]);
        } else {
#pragma unroll
          for (int n = 0; n < depth * kWidth; ++n)
            if (const int d = n / kWidth, e = n % kWidth; step + d < steps[e])
              to.data[d * to.step + at[e][slot]] = results[o][d].of[e];
        }
      });
    }
  }

  if constexpr (Sums) {
    if (job.summed < 0) return;
    A* const shared = dynamic_shared<A>();
#pragma unroll
    for (int e = 0; e < kWidth; ++e)
      if (places[e] >= 0) shared[places[e]] = sums[e];
    __syncthreads();
    write_sums<T>(job, shared, std::min<int64_t>(job.places, job.positions - task[kPosition]),
                  offset_in(task, job.summed));
  }
}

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
  launch(map_kernel<Functor, T, Sums>,
         {plan.tasks.count(), threads, 1, out ? layout.places * sizeof(A) : 0}, runtime, arguments);
  if constexpr (Sums) {
    if (plan.parts == 1) return;
    job.wide_sum
        ? add_parts(static_cast<A*>(out), scratch.data(), plan.sums, plan.parts, 1, runtime)
        : add_parts(static_cast<T*>(out), scratch.data(), plan.sums, plan.parts, 1, runtime);
  }
}

}  // namespace broadcast_detail

// Without Sums, the job must have no summed output, and the kernel is leaner.
template <bool Sums, class Functor>
void map(const Functor& functor, const broadcast_map::Job& job, const Runtime& runtime) {
  visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
    broadcast_detail::launch_map<Functor, decltype(element), Sums>(functor, job, runtime);
  });
}

}  // namespace paddle_ops::cuda
