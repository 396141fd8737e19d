// The broadcast kernel. Each input that is not dense already, or is stored in 16 bits, is laid out
// in L1; the functor then runs over plain arrays, in a loop that the compiler vectorises. So that
// loop is all that a new functor costs to compile.
#pragma once

#include "cpu/parts.h"
#include "cpu/tiles.h"
#include "math/functor.h"

namespace paddle_ops::cpu {
namespace broadcast_detail {

using namespace broadcast_map;

// A functor, with its type forgotten.
struct Loop {
  void (*run)(const void* functor, const void* const* inputs, void* const* outputs, int64_t count);
  const void* functor;
  int inputs, outputs, condition;
  bool is_predicate;
};

template <class Functor, class A>
PADDLE_OPS_KERNEL void run_functor(const void* erased, const void* const* from, void* const* to,
                                   int64_t count) {
  using S = Signature<Functor, A>;
  const Functor functor = *static_cast<const Functor*>(erased);
  const void* inputs[S::kInputs];
  typename S::StoredOutput* outputs[S::kOutputs];
  unroll<S::kInputs>([&](int i) { inputs[i] = from[i]; });
  unroll<S::kOutputs>([&](int o) { outputs[o] = static_cast<typename S::StoredOutput*>(to[o]); });
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (int64_t e = 0; e < count; ++e) {
    const auto results = S::call(functor, [&](auto i) {
      return static_cast<const typename S::template Argument<i>*>(inputs[i])[e];
    });
    unroll<S::kOutputs>([&](int o) { outputs[o][e] = results[o]; });
  }
}

// One thread's buffers.
template <class T>
class Worker {
  using A = Acc<T>;
  static constexpr bool kConverts = !std::is_same_v<T, A>;

 public:
  Worker(const Job& job, const Loop& loop, A* partials, const Runtime& runtime)
      : job_(job),
        plan_(job.plan),
        loop_(loop),
        partials_(partials),
        tile_(plan_.tile.count()),
        buffers_(runtime, loop.inputs + loop.outputs + 1),
        sums_(buffer(loop.inputs + loop.outputs)) {
    for (int i = 0; i < loop.inputs; ++i) {
      for (const Axis& axis : plan_.tile) layouts_[i].append({axis.size, {axis.stride[i]}});
      if (!layouts_[i].rank()) layouts_[i].push({1, {1}});
      dense_[i] = is_dense(plan_.tile, i);
      inputs_[i] = buffer(i);
      if (job.inputs[i]) continue;
      with_input_type(i, [&](auto* type) {
        using Constant = Acc<std::remove_pointer_t<decltype(type)>>;
        const Constant value = load_bytes<Constant>(job.constants[i]);
        expand_row(reinterpret_cast<Constant*>(buffer(i)), &value, 0, tile_);
      });
    }
    for (int o = 0; o < loop.outputs; ++o) outputs_[o] = buffer(loop.inputs + o);
  }

  PADDLE_OPS_KERNEL void run(const Offsets& task) {
    const int steps = plan_.steps_from(task[kStep]);
    const int64_t rounds = plan_.rounds.count();
    Cursor round(plan_.rounds, 0);
    bool first = true;
    for (int64_t r = 0; r < rounds; ++r, round.advance()) {
      Offsets at;
      for (int slot = 0; slot < kSlots; ++slot) at[slot] = task[slot] + round.offset(slot);
      for (int step = 0; step < steps; ++step, first = false) {
        run_tile(at, first);
        for (int slot = 0; slot < kSlots; ++slot) at[slot] += plan_.loop.stride[slot];
      }
    }
    if (plan_.summed >= 0) write_sums(task);
  }

 private:
  A* buffer(int i) { return buffers_.data()[i].of; }
  int64_t places_at(const Offsets& at) const {
    return std::min(tile_, plan_.positions - at[kPosition]);
  }

  template <class Visit>
  void with_input_type(int i, Visit visit) const {
    i == loop_.condition ? visit(static_cast<uint8_t*>(nullptr)) : visit(static_cast<T*>(nullptr));
  }

  template <class Stored>
  void fetch(int i, const Stored* from, int64_t count) {
    // The hardware foresees neither a jump to the next tile, nor reads that pause for other work.
    if (dense_[i] && plan_.loop.stride[i] && (kConverts || plan_.loop.stride[i] != tile_))
      prefetch(from, plan_.loop.stride[i],
               std::min<int64_t>(count, kPrefetchBytes / sizeof(Stored)));
    if (dense_[i] && std::is_same_v<Stored, Acc<Stored>>) {
      inputs_[i] = from;
    } else if (held_[i] != from || held_count_[i] < count) {
      expand(reinterpret_cast<Acc<Stored>*>(buffer(i)), from, layouts_[i].begin(),
             layouts_[i].end(), count);
      held_[i] = from, held_count_[i] = count;
    }
  }

  void run_tile(const Offsets& at, bool first) {
    const int64_t count = places_at(at);
    for (int i = 0; i < loop_.inputs; ++i) {
      if (!job_.inputs[i]) continue;
      with_input_type(i, [&](auto* type) {
        fetch(i, static_cast<const std::remove_pointer_t<decltype(type)>*>(job_.inputs[i]) + at[i],
              count);
      });
    }
    for (int o = 0; o < loop_.outputs; ++o) {
      if (kOutput + o == plan_.summed) {
        outputs_[o] = first ? sums_ : buffer(loop_.inputs + o);
      } else if (job_.outputs[o] && loop_.is_predicate) {
        outputs_[o] = static_cast<uint8_t*>(job_.outputs[o]) + at[kOutput + o];
      } else if (job_.outputs[o] && !kConverts) {
        outputs_[o] = static_cast<T*>(job_.outputs[o]) + at[kOutput + o];
      }
    }
    loop_.run(loop_.functor, inputs_, outputs_, count);
    for (int o = 0; o < loop_.outputs; ++o) {
      const A* const results = static_cast<const A*>(outputs_[o]);
      if (kOutput + o == plan_.summed) {
        if (!first) add_rows(sums_, sums_, results, count);
      } else if (kConverts && job_.outputs[o] && !loop_.is_predicate) {
        write_row(static_cast<T*>(job_.outputs[o]) + at[kOutput + o], results, count);
      }
    }
  }

  template <class Stored>
  static void write_row(Stored* to, const A* from, int64_t count) {
    for_each_vector<A>(count, [&](int64_t i, auto used) { store(to + i, load(from + i), used); });
  }

  // A task's first tile is its largest. What is left of it, once folded, is dense in the output.
  void write_sums(const Offsets& task) {
    int64_t count = places_at(task), inner = 1;
    for (int i = plan_.tile.rank() - 1; i >= 0; --i) {
      const int64_t size = i ? plan_.tile[i].size : count / inner;
      if (plan_.tile[i].stride[plan_.summed]) {
        inner *= size;
      } else if (size > 1) {
        count /= size;
        fold(sums_, count / inner, size, inner);
      }
    }
    const int64_t offset = task[plan_.summed];
    partials_
        ? write_row(partials_ + offset, sums_, count)
        : write_row(static_cast<T*>(job_.outputs[plan_.summed - kOutput]) + offset, sums_, count);
  }

  static constexpr int64_t kPrefetchBytes = 4096;

  const Job& job_;
  const Plan& plan_;
  const Loop& loop_;
  A* const partials_;
  const int64_t tile_;
  Workspace<TileBuffer<A>> buffers_;
  A* const sums_;
  AxesOf<1, Axes::kCapacity> layouts_[kMostInputs];
  bool dense_[kMostInputs];
  const void* held_[kMostInputs] = {};  // the tile that each input's buffer holds
  int64_t held_count_[kMostInputs] = {};
  const void* inputs_[kMostInputs];
  void* outputs_[kMostOutputs];
};

template <class T>
void run_tasks(const Job& job, const Loop& loop, const Runtime& runtime) {
  using A = Acc<T>;
  const Plan& plan = job.plan;
  void* const out = plan.summed < 0 ? nullptr : job.outputs[plan.summed - kOutput];
  const Scratch<A> scratch(runtime, plan.parts > 1 ? plan.parts * plan.sums : 0);
  A* const partials = job.wide_sum && plan.parts == 1 ? static_cast<A*>(out) : scratch.data();
  const double cycles = plan.rounds.count() * plan.loop.size * (50.0 + plan.tile.count());
  share(runtime, plan.tasks.count(), cycles, [&](int64_t begin, int64_t end) {
    Worker<T> worker(job, loop, partials, runtime);
    for (Cursor task(plan.tasks, begin); begin < end; ++begin, task.advance())
      worker.run(task.offsets());
  });
  if (plan.parts == 1) return;
  job.wide_sum ? add_parts(static_cast<A*>(out), partials, plan.sums, plan.parts, 1, runtime)
               : add_parts(static_cast<T*>(out), partials, plan.sums, plan.parts, 1, runtime);
}

}  // namespace broadcast_detail

template <class Functor>
void map(const Functor& functor, const broadcast_map::Job& job, const Runtime& runtime) {
  using namespace broadcast_detail;
  visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    using S = Signature<Functor, Acc<T>>;
    run_tasks<T>(job,
                 {run_functor<Functor, Acc<T>>, &functor, S::kInputs, S::kOutputs,
                  kConditionOf<Functor>, S::kIsPredicate},
                 runtime);
  });
}

// With one of our own functors.
void map_elementwise(int functor, bool gradient, const broadcast_map::Job& job,
                     const Runtime& runtime);

}  // namespace paddle_ops::cpu
