// The broadcast kernel. Each input that is not dense already is laid out in the cache. The functor
// then runs over plain arrays, a short block at a time, in a loop that the compiler vectorises. So
// that loop is all that a new functor costs to compile.
#pragma once

#include "cpu/parts.h"
#include "cpu/tiles.h"
#include "math/functor.h"

namespace paddle_ops::cpu {
namespace broadcast_detail {

using namespace broadcast_map;

// What may become of an output at once, a line at a time, instead of being stored.
enum class Fate : uint8_t { stored, dropped, uncached, added };

// A functor, with its type forgotten. `run` returns for how many elements it met the fates, if it
// was given any. It only stores the rest, and nothing is added until the caller does it.
struct Loop {
  int64_t (*run)(const void* functor, const void* const* inputs, void* const* outputs,
                 int64_t count, const Fate* fates, void* sums);
  const void* functor;
  int inputs, outputs, condition;
  bool is_predicate;
};

// GCC does not vectorise a loop that copies a complex number whole.
template <class A>
PADDLE_OPS_INLINE A by_parts(const A& value) {
  if constexpr (kIsComplex<A>) {
    return {value.re, value.im};
  } else {
    return value;
  }
}

// Results for `count` elements from `first` on, each passed through `finish`.
template <class S, class Functor, class Out, class Finish>
PADDLE_OPS_INLINE void apply(const Functor& functor, const void* const* inputs, int64_t first,
                             int64_t count, Out* const* outputs, Finish finish) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (int64_t e = 0; e < count; ++e) {
    const auto results = S::call(functor, [&](auto i) {
      return by_parts(static_cast<const typename S::template Argument<i>*>(inputs[i])[first + e]);
    });
    unroll<S::kOutputs>([&](int o) {
      if constexpr (kIsComplex<Out>) {
        outputs[o][e].re = results[o].re, outputs[o][e].im = results[o].im;
      } else {
        outputs[o][e] = finish(results[o]);
      }
    });
  }
}

template <class Functor, class A>
PADDLE_OPS_KERNEL int64_t run_functor(const void* erased, const void* const* from, void* const* to,
                                      int64_t count, [[maybe_unused]] const Fate* given,
                                      [[maybe_unused]] void* sums) {
  using S = Signature<Functor, A>;
  using Out = typename S::StoredOutput;
  const Functor functor = *static_cast<const Functor*>(erased);
  const void* inputs[S::kInputs];
  Out* outputs[S::kOutputs];
  unroll<S::kInputs>([&](int i) { inputs[i] = from[i]; });
  unroll<S::kOutputs>([&](int o) { outputs[o] = static_cast<Out*>(to[o]); });
  int64_t done = 0;
  if constexpr (std::is_floating_point_v<Out> && kLanes<Out> > 1 && kConditionOf<Functor> < 0 &&
                !kIsCostly<Functor>) {
    constexpr int64_t line = kLine / sizeof(Out);
    Fate fates[S::kOutputs];
    unroll<S::kOutputs>([&](int o) { fates[o] = given ? given[o] : Fate::stored; });
    // GCC would turn a functor that only copies into narrow moves, and reading those back as whole
    // vectors stalls. It cannot see that this is 1.
    Out one = 1;
    asm("" : "+m"(one));
    for (; given && done + line <= count; done += line) {
      Out lines[S::kOutputs][line], *held[S::kOutputs], *const sum = static_cast<Out*>(sums) + done;
      unroll<S::kOutputs>([&](int o) { held[o] = lines[o]; });
      apply<S>(functor, inputs, done, line, held, [one](Out result) { return result * one; });
      unroll<S::kOutputs>([&](int o) {
        if (fates[o] == Fate::uncached) store_line_past_cache(outputs[o], lines[o]);
        if (fates[o] == Fate::stored) std::memcpy(outputs[o], lines[o], kLine);
        if (fates[o] == Fate::added) add_rows(sum, sum, lines[o], line);
        outputs[o] += line;
      });
    }
  }
  apply<S>(functor, inputs, done, count - done, outputs, [](auto result) { return result; });
  return done;
}

// How one tensor's part of a tile reaches the functor, or leaves it.
struct Stream {
  char* memory;                         // in the tensor, if that is dense and moves; or else null
  char* operand;                        // what the functor is given
  int64_t memory_bytes, operand_bytes;  // for each element; 0 if every block has the same operand
  int64_t to_next_tile;
  int64_t row = 0;  // if it has one number for each row of this length, and is laid out by blocks
};

// Only gradients are summed, and integers have none.
template <class T>
constexpr bool kMaySum = !std::is_integral_v<T>;

// One thread's buffers.
template <class T>
class Worker {
  using A = Acc<T>;
  static constexpr bool kConverts = !std::is_same_v<T, A>;
  // Loads, arithmetic and stores take turns so often that memory never waits for the others.
  static constexpr int64_t kBlock = 1024 / sizeof(A), kAhead = 2048 / sizeof(T);

 public:
  Worker(const Job& job, const Loop& loop, A* partials, const Runtime& runtime)
      : job_(job),
        plan_(job.plan),
        loop_(loop),
        partials_(partials),
        tile_(plan_.tile.count()),
        // Room for a last vector that runs past the end, and no two buffers in the same cache sets.
        pitch_(round_up(tile_, 64) + 320 / sizeof(A) * 2),
        buffers_(runtime, (loop.inputs + loop.outputs + 1) * pitch_),
        sums_(buffer(loop.inputs + loop.outputs)) {
    for (int i = 0; i < loop.inputs; ++i) {
      for (const Axis& axis : plan_.tile) layouts_[i].append({axis.size, {axis.stride[i]}});
      if (!layouts_[i].rank()) layouts_[i].push({1, {1}});
      const bool is_condition = i == loop.condition, uniform = !plan_.tile.reach(i);
      const bool moves = plan_.loop.stride[i] || plan_.loop.size == 1;
      const bool streams =
          job.inputs[i] && is_dense(plan_.tile, i) && (!kConverts || is_condition || moves);
      const AxisOf<1> row = layouts_[i].innermost();
      const bool by_rows = !is_condition && layouts_[i].rank() == 2 && !row.stride[0] && moves;
      set_up(i, i, streams, is_condition,
             streams ? !kConverts || is_condition : !uniform && !by_rows);
      if (by_rows) streams_[i].row = row.size;
      if (job.inputs[i]) continue;
      with_input_type(i, [&](auto stored) {
        using Constant = Acc<decltype(stored)>;
        const Constant value = load_bytes<Constant>(job.constants[i]);
        expand_row(reinterpret_cast<Constant*>(buffer(i)), &value, 0, std::min(tile_, kBlock));
      });
    }
    for (int o = 0; o < loop.outputs; ++o) {
      const bool streams = job.outputs[o] && kOutput + o != plan_.summed;
      set_up(loop.inputs + o, kOutput + o, streams, loop.is_predicate,
             streams && (loop.is_predicate || !kConverts));
    }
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
    if constexpr (kMaySum<T>) {
      if (plan_.summed >= 0) write_sums(task);
    }
  }

 private:
  A* buffer(int i) { return buffers_.data() + i * pitch_; }
  int64_t places_at(const Offsets& at) const {
    return std::min(tile_, plan_.positions - at[kPosition]);
  }

  template <class Visit>
  void with_input_type(int i, Visit visit) const {
    i == loop_.condition ? visit(uint8_t{}) : visit(T{});
  }

  void set_up(int i, int slot, bool streams, bool is_bool, bool advances) {
    streams_[i] = {nullptr, reinterpret_cast<char*>(buffer(i)),
                   streams * int64_t(is_bool ? 1 : sizeof(T)),
                   advances * int64_t(is_bool ? 1 : sizeof(A)),
                   plan_.loop.size > 1 ? plan_.loop.stride[slot] : tile_};
  }

  void aim(Stream& stream, const void* tensor, int64_t offset) {
    stream.memory = static_cast<char*>(const_cast<void*>(tensor)) + offset * stream.memory_bytes;
    if (stream.operand_bytes) stream.operand = stream.memory;
  }

  void lay_out(int i, int64_t offset, int64_t count) {
    if (!streams_[i].operand_bytes) count = std::min(count, kBlock);
    if (held_[i] == offset && held_count_[i] >= count) return;
    held_[i] = offset, held_count_[i] = count;
    with_input_type(i, [&](auto stored) {
      using Stored = decltype(stored);
      expand(reinterpret_cast<Acc<Stored>*>(buffer(i)),
             static_cast<const Stored*>(job_.inputs[i]) + offset, layouts_[i].begin(),
             layouts_[i].end(), count);
    });
  }

  void run_tile(const Offsets& at, bool first) {
    const int inputs = loop_.inputs, all = inputs + loop_.outputs;
    const int summed = plan_.summed < 0 ? -1 : inputs + plan_.summed - kOutput;
    const int64_t count = places_at(at);
    for (int i = 0; i < inputs; ++i)
      if (job_.inputs[i] && !streams_[i].row)
        streams_[i].memory_bytes ? aim(streams_[i], job_.inputs[i], at[i])
                                 : lay_out(i, at[i], count);
    for (int o = 0; o < loop_.outputs; ++o)
      if (streams_[inputs + o].memory_bytes)
        aim(streams_[inputs + o], job_.outputs[o], at[kOutput + o]);

    void* operands[kMostInputs + kMostOutputs];
    // Blocks start where an output's lines do, after a short first one.
    int64_t head = 0;
    for (int i = inputs; i < all && plan_.bypasses_cache; ++i)
      if (streams_[i].memory)
        head = -reinterpret_cast<uintptr_t>(streams_[i].memory) % kLine / sizeof(T);
    for (int64_t done = 0, size; done < count; done += size, head = 0) {
      size = std::min(head ? head : kBlock, count - done);
      const int64_t ahead = done + std::min(kAhead, count);
      for (int i = 0; i < all; ++i) {
        const Stream& stream = streams_[i];
        operands[i] = stream.operand + done * stream.operand_bytes;
        if (stream.row)
          expand_numbers(buffer(i), static_cast<const T*>(job_.inputs[i]) + at[i],
                         layouts_[i][0].stride[0], stream.row, done, size);
        if (!stream.memory) continue;
        if ((i < inputs || !plan_.bypasses_cache) && stream.to_next_tile)
          prefetch(
              stream.memory,
              (ahead < count ? ahead : ahead - count + stream.to_next_tile) * stream.memory_bytes,
              size * stream.memory_bytes);
        if (kConverts && i < inputs && !stream.operand_bytes)
          expand_row(buffer(i), reinterpret_cast<const T*>(stream.memory) + done, 1, size);
      }
      if (summed >= 0 && first) operands[summed] = sums_ + done;
      Fate fates[kMostOutputs];
      for (int i = inputs; i < all; ++i) {
        const bool uncached = !kConverts && plan_.bypasses_cache && starts_line(operands[i]);
        fates[i - inputs] = i == summed           ? (first ? Fate::stored : Fate::added)
                            : !streams_[i].memory ? Fate::dropped
                            : uncached            ? Fate::uncached
                                                  : Fate::stored;
      }
      const bool plain = loop_.outputs == 1 && fates[0] == Fate::stored;
      A* const sums = sums_ + done;
      const int64_t met = loop_.run(loop_.functor, operands, operands + inputs, size,
                                    plain ? nullptr : fates, sums);
      if (summed >= 0 && !first) add_rows(sums + met, sums + met, buffer(summed) + met, size - met);
      for (int i = inputs; i < all && kConverts; ++i)
        if (streams_[i].memory && !streams_[i].operand_bytes)
          write_block(reinterpret_cast<T*>(streams_[i].memory) + done, buffer(i), size);
    }
  }

  void write_block(T* to, const A* results, int64_t count) const {
    constexpr int64_t line = kLine / sizeof(T);
    const int64_t uncached = plan_.bypasses_cache && starts_line(to) ? count / line * line : 0;
    for (int64_t i = 0; i < uncached; i += line) store_line_past_cache(to + i, results + i);
    write_row(to + uncached, results + uncached, count - uncached);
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

  const Job& job_;
  const Plan& plan_;
  const Loop& loop_;
  A* const partials_;
  const int64_t tile_, pitch_;
  Workspace<A> buffers_;
  A* const sums_;
  Stream streams_[kMostInputs + kMostOutputs];
  AxesOf<1, Axes::kCapacity> layouts_[kMostInputs];
  int64_t held_[kMostInputs] = {}, held_count_[kMostInputs] = {};  // what each input's buffer holds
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
    if (plan.bypasses_cache) finish_stores_past_cache();
  });
  if constexpr (kMaySum<T>) {
    if (plan.parts == 1) return;
    job.wide_sum ? add_parts(static_cast<A*>(out), partials, plan.sums, plan.parts, 1, runtime)
                 : add_parts(static_cast<T*>(out), partials, plan.sums, plan.parts, 1, runtime);
  }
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
