// The GPU's driver, which runs an algorithm of math/linalg/team.h on a batch. A block copies some
// problems into shared memory, gives each to a team of threads, and copies the results out.
#pragma once

#include "cuda/indexer.cuh"
#include "cuda/linalg/staging.cuh"
#include "cuda/linalg/teams.cuh"

namespace paddle_ops::cuda::driver {

using namespace linalg;

struct NoReview {};

// Once the results are written, the whole team of a problem that the algorithm flagged calls
// review(problem, offsets, member, size of the team). The offsets are those of the job's tensors.
template <class Review>
struct DriverJob {
  MatrixBatch<const void*> inputs[kMostTensors];
  MatrixBatch<void*> results[kMostTensors];
  Indexer<int64_t, 2 * kMostTensors> offsets;
  int64_t count;
  Sharing sharing;
  Review review;
};

#ifdef __CUDACC__

template <int M, int N, int K, int Kind, int Extra, int Fails, int Team, int Threads, int Holds,
          int... Tensors>
__device__ __forceinline__ constexpr Sharing sharing_from() {
  return {{M, N, K, Kind, Extra, Fails}, Team, Threads, Holds, {{Tensors}...}};
}

template <class Algorithm, class Team, class A>
__device__ __forceinline__ bool run_for_flag(Team team, const Form& form, const Matrix<A>* slots) {
  if constexpr (!Algorithm::kFlags) {
    Algorithm::run(team, form, slots);
    return false;
  } else {
    return Algorithm::run(team, form, slots);
  }
}

// Moves those of the slots from `Which` on that fit into registers, and then runs the algorithm.
template <class Algorithm, class A, int Which, int... Constants>
__device__ __forceinline__ bool run_alone(Matrix<A>* slots, bool is_second_try) {
  constexpr Sharing sharing = sharing_from<Constants...>();
  if constexpr (Which == Algorithm::kSlots) {
    return run_for_flag<Algorithm>(LoneThread<A>{{is_second_try}}, sharing.form, slots);
  } else if constexpr (!is_held<Algorithm>(sharing, Which, sizeof(A))) {
    return run_alone<Algorithm, A, Which + 1, Constants...>(slots, is_second_try);
  } else {
    constexpr Slot slot = Algorithm::slot(sharing.form, Which);
    constexpr bool is_read = Which < kMostTensors && sharing.tensors[Which].bits;
    constexpr bool is_written = Which < kMostTensors && sharing.tensors[kMostTensors + Which].bits;
    A held[slot.rows * slot.columns];
    A* const shared = slots[Which].data;
#pragma unroll
    for (int e = 0; e < slot.rows * slot.columns; ++e) held[e] = is_read ? shared[e] : A{};
    slots[Which].data = held;
    const bool is_flagged = run_alone<Algorithm, A, Which + 1, Constants...>(slots, is_second_try);
#pragma unroll
    for (int e = 0; e < is_written * (slot.rows - slot.spare_rows) * slot.columns; ++e)
      shared[e] = held[e];
    return is_flagged;
  }
}

// A generic kernel would take seconds longer to compile with a copy of the loop for each tensor.
template <bool Specialised, int Count, class Visit>
__device__ __forceinline__ void for_each_tensor(Visit visit) {
#pragma unroll(Specialised ? Count : 1)
  for (int t = 0; t < Count; ++t) visit(t);
}

template <class T, bool Specialised, class Algorithm, class Review, class Run>
__device__ __forceinline__ void run_block(const DriverJob<Review>& job, const Sharing& sharing,
                                          const SharedLayout<Algorithm>& layout, Run run) {
  using A = Acc<T>;
  constexpr int tensors = Algorithm::kSlots < kMostTensors ? Algorithm::kSlots : kMostTensors;
  A* const shared = dynamic_shared<A>();
  const int64_t first = int64_t{blockIdx.x} * sharing.problems();
  const int count = std::min<int64_t>(sharing.problems(), job.count - first);
  const auto table = [&](int t) { return dynamic_shared<int64_t>() + layout.tables[t]; };
  const auto transfer = [&](int i, int t, unsigned thread) {
    return Transfer<T, Specialised ? 8 : 1>{sharing.tensors[t],
                                            Algorithm::slot(sharing.form, i),
                                            shared + layout.starts[i],
                                            layout.row_steps[i],
                                            layout.problem_step,
                                            sharing.problems(),
                                            sharing.threads,
                                            first,
                                            count,
                                            table(t),
                                            thread};
  };

  bool has_tables = false;
  unroll<2 * kMostTensors>([&](int t) { has_tables |= sharing.tensors[t].needs_offsets(); });
  if (has_tables) {
    if (int(threadIdx.x) < count) {
      const auto offsets = job.offsets(first + threadIdx.x);
      unroll<2 * kMostTensors>([&](int t) {
        if (sharing.tensors[t].needs_offsets()) table(t)[threadIdx.x] = offsets[t];
      });
    }
    __syncthreads();
  }

  // A team past the last problem works on whatever it finds, so that no warp diverges.
  const int own = threadIdx.x / sharing.team, member = threadIdx.x % sharing.team;
  const auto try_problems = [&](bool is_second_try) {
    // Or else the compiler would keep every offset in a register, for the rare second try.
    unsigned thread = threadIdx.x;
    if constexpr (Algorithm::kFlags) asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    __builtin_assume(thread < kMostBlockThreads);
    for_each_tensor<Specialised, tensors>([&](int i) {
      if (sharing.tensors[i].bits && !sharing.is_in_place(i))
        transfer(i, i, thread).start_reading(job.inputs[i]);
    });
    finish_fetches();
    __syncthreads();
    Matrix<A> slots[Algorithm::kSlots];
    unroll<Algorithm::kSlots>([&](auto which) {
      constexpr int i = decltype(which)::value;
      slots[i] = {shared + own * layout.problem_step + layout.starts[i], layout.row_steps[i], 1};
      if constexpr (i < tensors) {
        if (!sharing.is_in_place(i)) return;
        const Slot slot = Algorithm::slot(sharing.form, i);
        A* const data = static_cast<A*>(const_cast<void*>(job.inputs[i].data)) +
                        table(i)[std::min(own, count - 1)];
        slots[i] = sharing.tensors[i].walk() == kRowsInPlace ? Matrix<A>{data, slot.columns, 1}
                                                             : Matrix<A>{data, 1, slot.rows};
      }
    });
    return run(slots, member, is_second_try) && own < count;
  };
  bool is_flagged = false;
  if constexpr (Algorithm::kFlags && std::is_same_v<Review, NoReview>) {
#pragma unroll 1
    for (bool is_last = false;; is_last = true) {
      is_flagged = try_problems(is_flagged);
      if (!__syncthreads_or(is_flagged) || is_last) break;
      is_flagged = WarpTeam<A>{{}, member, sharing.team}.largest(int(is_flagged));
    }
  } else {
    is_flagged = try_problems(false);
    __syncthreads();
  }
  for_each_tensor<Specialised, tensors>([&](int i) {
    if (sharing.tensors[kMostTensors + i].bits)
      transfer(i, kMostTensors + i, threadIdx.x).write(job.results[i]);
  });
  if constexpr (!std::is_same_v<Review, NoReview>) {
    __syncthreads();
    if (is_flagged) job.review(first + own, job.offsets(first + own), member, sharing.team);
  }
}

// The constants are a Sharing's. A generic kernel has none, and takes the job's.
template <class T, class Algorithm, class Review, int... Constants>
__global__ void __launch_bounds__(kMostBlockThreads)
    drive_kernel(const __grid_constant__ DriverJob<Review> job) {
  using A = Acc<T>;
  if constexpr (sizeof...(Constants) == 0) {
    const Sharing& sharing = job.sharing;
    const SharedLayout<Algorithm> layout(sharing, sizeof(A));
    run_block<T, false>(job, sharing, layout, [&](Matrix<A>* slots, int member, bool again) {
      return run_for_flag<Algorithm>(WarpTeam<A>{{again}, member, sharing.team}, sharing.form,
                                     slots);
    });
  } else {
    constexpr Sharing sharing = sharing_from<Constants...>();
    constexpr SharedLayout<Algorithm> layout(sharing, sizeof(A));
    run_block<T, true>(
        job, sharing, layout, [](Matrix<A>* slots, [[maybe_unused]] int member, bool again) {
          constexpr Sharing fixed = sharing_from<Constants...>();
          if constexpr (fixed.held == kSlotsHeld) {
            return run_alone<Algorithm, A, 0, Constants...>(slots, again);
          } else {
            using Team = WarpTeam<A, fixed.held == kRowsHeld ? fixed.form.n : 0, fixed.team>;
            return run_for_flag<Algorithm>(Team{{again}, member, fixed.team}, fixed.form, slots);
          }
        });
  }
}

#endif

}  // namespace paddle_ops::cuda::driver
