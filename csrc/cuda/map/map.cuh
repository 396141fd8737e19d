// The broadcast map's tiles kernel. A block is a task, and each thread keeps a few neighbouring
// elements of the tile, its places, throughout. It moves them as one access in every tensor where
// it finds them contiguous and aligned, and loads several steps before it uses any.
#pragma once

#include "core/unroll.h"
#include "cuda/indexer.cuh"
#include "cuda/values.cuh"
#include "math/map/functor.h"
#include "plan/map/plan.h"

namespace paddle_ops::cuda::map_detail {

using namespace paddle_ops::map;

constexpr int kWidth = 4;        // a thread's places
constexpr int kHeldBytes = 128;  // that a thread loads before it uses any
constexpr int kMostThreads = kLargestGpuTile / kWidth + kWarp;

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

#ifdef __CUDACC__

// A thread's places in one tensor.
template <class Stored>
using Places = Words<Stored, kWidth>;

// Where those places are, at the next step.
template <class Stored>
struct Access {
  Stored* first;
  int32_t others[kWidth];  // from the first
  bool packed;

  __device__ __forceinline__ void aim(const void* tensor, int64_t base, int64_t step, int slot,
                                      const OffsetsOf<int32_t, kPosition> (&at)[kWidth]) {
    first = static_cast<Stored*>(const_cast<void*>(tensor)) + base + at[0][slot];
    packed =
        step % kWidth == 0 && reinterpret_cast<uintptr_t>(first) % alignof(Places<Stored>) == 0;
#pragma unroll
    for (int e = 0; e < kWidth; ++e)
      others[e] = at[e][slot] - at[0][slot], packed &= others[e] == e;
  }

  __device__ __forceinline__ Places<Stored> gather() const {
    Pack<Stored, kWidth> apart;
#pragma unroll
    for (int e = 0; e < kWidth; ++e) apart.of[e] = first[others[e]];
    return bit_cast<Places<Stored>>(apart);
  }

  // The next Depth steps, of which only `count` may exist.
  template <int Depth>
  __device__ __forceinline__ void load(Places<Stored> (&to)[Depth], int count, int64_t step) {
    if (packed) {
#pragma unroll
      for (int d = 0; d < Depth; ++d, first += step)
        if (d < count) to[d] = *reinterpret_cast<const Places<Stored>*>(first);
      return;
    }
    // A step that does not exist reads the last one again. A branch would make each load wait for
    // the one before, as would the copy that the compiler makes if it can see the repetition.
#pragma unroll
    for (int d = 0; d < Depth; ++d) {
      to[d] = gather();
      int64_t onward = d + 1 < count ? step : 0;
      asm("" : "+l"(onward));
      first += onward;
    }
  }

  __device__ __forceinline__ void store(const Pack<Acc<Stored>, kWidth>& values, int64_t step) {
    if (packed) {
      store_narrowed(first, values);
    } else {
#pragma unroll
      for (int e = 0; e < kWidth; ++e) first[others[e]] = narrow<Stored>(values.of[e]);
    }
    first += step;
  }
};

template <class Stored, int Depth>
struct Input {
  Access<Stored> access;
  Places<Stored> held[Depth];
};

// The one of two variables that serves input I.
template <class Functor, int I, class Values, class Condition>
__device__ __forceinline__ auto& input_of(Values& values, Condition& condition) {
  if constexpr (I == kConditionOf<Functor>) {
    return condition;
  } else {
    return values[I];
  }
}

// Sums the block's places along the tile's summed axes, a team of lanes for each result.
template <class T>
__device__ __forceinline__ void write_sums(const Layout& job, const Acc<T>* places, int present,
                                           int64_t offset) {
  const int lane = threadIdx.x & (job.team - 1), teams = blockDim.x / job.team;
#pragma unroll 1
  for (int first = 0; first < job.kept_count; first += teams) {
    const int result = first + threadIdx.x / job.team;
    const int start = result < job.kept_count ? job.kept(result)[0] : present;
    Acc<T> sum{};
    if (start < present)
#pragma unroll 1
      for (int term = lane; term < job.folded_count; term += job.team)
        sum = sum + places[start + job.folded(term)[0]];
#pragma unroll 1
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

// Takes a thread through some steps. A place of -1 is missing: it repeats one that is not, and so
// stores the same values again, and its sum is to be dropped.
template <class Functor, class T, bool Sums>
__device__ __forceinline__ void run_steps(const Arguments<Functor>& arguments,
                                          const OffsetsOf<int64_t, kSlots>& base,
                                          const int (&places)[kWidth], int steps,
                                          Acc<T> (&sums)[kWidth]) {
  using S = Signature<Functor, T>;
  using Out = typename S::StoredOutput;
  constexpr int fitting = kHeldBytes / (kWidth * sizeof(T) * S::kInputs);
  constexpr int depth = kIsCostly<Functor> || fitting < 2 ? 1
                        : fitting < 4                     ? 2
                        : fitting < 8 || S::kInputs > 2   ? 4
                                                          : 8;
  const Layout& job = arguments.layout;
  const int any_place = max(max(places[0], places[1]), max(places[2], places[3]));
  if (any_place < 0) return;
  OffsetsOf<int32_t, kPosition> at[kWidth];
#pragma unroll
  for (int e = 0; e < kWidth; ++e) at[e] = job.tile(places[e] < 0 ? any_place : places[e]);

  Input<T, depth> values[S::kInputs] = {};
  Input<uint8_t, depth> condition = {};
  Access<Out> outputs[S::kOutputs];
  unroll<S::kInputs>([&](auto i) {
    auto& input = input_of<Functor, i>(values, condition);
    input.access.aim(job.inputs[i], base[i], job.step[i], i, at);
    if (!job.inputs[i] || job.step[i]) return;
    const auto unmoving = input.access.gather();
    unroll<depth>([&](int d) { input.held[d] = unmoving; });
  });
  unroll<S::kOutputs>([&](int o) {
    outputs[o].aim(job.outputs[o], base[kOutput + o], job.step[kOutput + o], kOutput + o, at);
  });

#pragma unroll 1
  for (int left = steps; left > 0; left -= depth) {
    unroll<S::kInputs>([&](auto i) {
      auto& input = input_of<Functor, i>(values, condition);
      if (job.step[i]) input.access.load(input.held, left, job.step[i]);
    });
#pragma unroll
    for (int d = 0; d < depth; ++d) {
      if (d >= left) break;
      Pack<Acc<Out>, kWidth> results[S::kOutputs];
#pragma unroll
      for (int e = 0; e < kWidth; ++e) {
        const auto found = S::call(arguments.functor, [&](auto i) {
          using Argument = typename S::template Argument<i>;
          return select(job.inputs[i] != nullptr,
                        widen(input_of<Functor, i>(values, condition).held[d][e]),
                        *reinterpret_cast<const Argument*>(job.constants[i]));
        });
        unroll<S::kOutputs>([&](int o) { results[o].of[e] = found[o]; });
        if constexpr (Sums) {
          Acc<T> term = found[0];
          unroll<S::kOutputs - 1>(
              [&](int o) { term = select(kOutput + o + 1 == job.summed, found[o + 1], term); });
          sums[e] = sums[e] + term;
        }
      }
      unroll<S::kOutputs>([&](int o) {
        if (job.outputs[o] && !(Sums && kOutput + o == job.summed))
          outputs[o].store(results[o], job.step[kOutput + o]);
      });
    }
  }
}

template <class Functor, class T, bool Sums>
__global__ void __launch_bounds__(kMostThreads,
                                  sizeof(T) <= 4 && !kIsCostly<Functor> ? (Sums ? 4 : 5) : 1)
    map_kernel(const __grid_constant__ Arguments<Functor> arguments) {
  const Layout& job = arguments.layout;
  auto base = job.tasks(blockIdx.x);
  const int64_t sums_at = offset_in(base, job.summed);
  const int present = std::min<int64_t>(job.places, job.positions - base[kPosition]);
  const int task_steps = std::min<uint32_t>(
      job.most_steps, uint32_t(job.loop_length - base[kStep] - 1) / uint32_t(job.step[kStep]) + 1);
  const int shift = (job.anchor_misplaced + offset_in(base, job.anchor)) & (kWidth - 1);
  const auto place = [&](int e) -> unsigned {
    return job.anchor < 0 ? threadIdx.x + e * blockDim.x : threadIdx.x * kWidth + e - shift;
  };

  Acc<T>* const shared = dynamic_shared<Acc<T>>();  // a sum for each place
#pragma unroll
  for (int e = 0; e < kWidth; ++e)
    if (Sums && job.summed >= 0 && place(e) < unsigned(job.places)) shared[place(e)] = {};

  // A round is one run of steps, or two if its last tile ends among the thread's places.
#pragma unroll 1
  for (int round = 0, done = 0;;) {
    const int64_t room = job.positions - base[kPosition];
    const int64_t last_room = room - (task_steps - done - 1) * job.step[kPosition];
    int places[kWidth];
    bool ends_early = false;
#pragma unroll
    for (int e = 0; e < kWidth; ++e) {
      places[e] = place(e) < unsigned(job.places) && place(e) < room ? int(place(e)) : -1;
      ends_early |= places[e] >= 0 && places[e] >= last_room;
    }
    const int steps = task_steps - done - ends_early;
    Acc<T> more[kWidth] = {};
    run_steps<Functor, T, Sums>(arguments, base, places, steps, more);
    if constexpr (Sums) {
#pragma unroll
      for (int e = 0; e < kWidth; ++e)
        if (job.summed >= 0 && places[e] >= 0) shared[places[e]] = shared[places[e]] + more[e];
    }
    done = ends_early ? steps : 0, round += !ends_early;
    if (round == (Sums ? job.round_count : 1)) break;
    // Few threads get here, so this is found again rather than held in registers.
    base = job.tasks(blockIdx.x);
    const auto further = job.rounds(round);
    unroll<kSlots>([&](int slot) { base.of[slot] += further[slot] + done * job.step[slot]; });
  }

  if constexpr (Sums) {
    if (job.summed < 0) return;
    __syncthreads();
    write_sums<T>(job, shared, present, sums_at);
  }
}

#endif

}  // namespace paddle_ops::cuda::map_detail
