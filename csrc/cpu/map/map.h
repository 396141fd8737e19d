// The broadcast map on the CPU. In the tiles kernel, each input that is not dense already is laid
// out in the cache. The functor then runs over plain arrays, a short block at a time. Nothing here
// is compiled for each functor.
#pragma once

#include <numeric>

#include "cpu/map/loops.h"
#include "cpu/parts.h"

namespace paddle_ops::cpu {
namespace map_detail {

// How one tensor's part of a tile reaches the functor, or leaves it.
struct Stream {
  char* memory;                         // in the tensor, if that is dense and moves; or else null
  char* operand;                        // what the functor is given
  int64_t memory_bytes, operand_bytes;  // for each element; 0 if every block has the same operand
  int64_t to_next_tile;
  int64_t row = 0;  // if it has one number for each row of this length, and is laid out by blocks
  int period = 0;   // if it repeats after so many, so that only those and a block are laid out
};

// Only gradients are summed, and integers have none.
template <class T>
constexpr bool kMaySum = !std::is_integral_v<T>;

// One thread's buffers.
template <class T>
class Worker {
  using A = Acc<T>;
  static constexpr bool kConverts = !std::is_same_v<T, A>;
  static constexpr int64_t kAhead = 2048 / sizeof(T);

 public:
  Worker(const Job& job, const Loop& loop, A* partials, const Runtime& runtime)
      : job_(job),
        plan_(job.plan),
        loop_(loop),
        partials_(partials),
        // Loads, arithmetic and stores take turns so often that memory never waits for the others.
        block_((plan_.fits_cache ? 4096 : 1024) / sizeof(A)),
        tile_(plan_.tile.count()),
        // Room for a last vector that runs past the end, and no two buffers in the same cache sets.
        pitch_(round_up(tile_, 64) + 320 / sizeof(A) * 2),
        buffers_(runtime, (loop.inputs + loop.outputs + 1) * pitch_),
        sums_(buffer(loop.inputs + loop.outputs)),
        only_sums_(loop.copies && plan_.summed >= 0 && job.inputs[0] && is_dense(plan_.tile, 0)) {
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
      if (!uniform && !layouts_[i][0].stride[0])
        streams_[i].period = std::lcm<int>(tile_ / layouts_[i][0].size, kLanes<A>);
      if (job.inputs[i]) continue;
      with_input_type(i, [&](auto stored) {
        using Constant = Acc<decltype(stored)>;
        const Constant value = load_bytes<Constant>(job.constants[i]);
        expand_row(reinterpret_cast<Constant*>(buffer(i)), &value, 0, std::min(tile_, block_));
      });
    }
    for (int o = 0; o < loop.outputs; ++o) {
      const bool streams = job.outputs[o] && kOutput + o != plan_.summed;
      set_up(loop.inputs + o, kOutput + o, streams, loop.is_predicate,
             streams && (loop.is_predicate || !kConverts));
      only_sums_ &= !streams;
    }
  }

  PADDLE_OPS_KERNEL void run(const Offsets& task) {
    const int steps = plan_.steps_from(task[kStep]);
    const int64_t rounds = plan_.rounds.count();
    // Folding a tile where it lies saves adding it to the sums, but is slow on short rows.
    const bool folds_early = only_sums_ && (steps * rounds == 1 || sums_long_rows());
    int64_t folded = 0;  // how many sums that leaves
    Cursor round(plan_.rounds, 0);
    bool first = true;
    for (int64_t r = 0; r < rounds; ++r, round.advance()) {
      Offsets at;
      for (int slot = 0; slot < kSlots; ++slot) at[slot] = task[slot] + round.offset(slot);
      for (int step = 0; step < steps; ++step, first = false) {
        if (!kMaySum<T> || !only_sums_) {
          run_tile(at, first);
        } else if (!folds_early) {
          sum_tile(at, first);
        } else if constexpr (kMaySum<T>) {
          folded = fold_tile(first ? sums_ : buffer(0), places_at(at), terms_at(at));
          if (!first) add_rows(sums_, sums_, buffer(0), folded);
        }
        for (int slot = 0; slot < kSlots; ++slot) at[slot] += plan_.loop.stride[slot];
      }
    }
    if constexpr (kMaySum<T>) {
      // A task's first tile is its largest.
      if (plan_.summed >= 0)
        write_sums(task, folds_early ? folded : fold_tile(sums_, places_at(task)));
    }
  }

 private:
  A* buffer(int i) { return buffers_.data() + i * pitch_; }
  int64_t places_at(const Offsets& at) const {
    return std::min(tile_, plan_.positions - at[kPosition]);
  }
  const T* terms_at(const Offsets& at) const {
    return static_cast<const T*>(job_.inputs[0]) + at[0];
  }
  bool sums_long_rows() const {
    const Axis row = plan_.tile.innermost();
    return !row.stride[plan_.summed] && row.size >= 16 * kLanes<A>;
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
    if (!streams_[i].operand_bytes) count = std::min(count, block_);
    if (streams_[i].period) count = std::min(count, streams_[i].period + block_);
    if (held_[i] == offset && held_count_[i] >= count) return;
    held_[i] = offset, held_count_[i] = count;
    with_input_type(i, [&](auto stored) {
      using Stored = decltype(stored);
      expand(reinterpret_cast<Acc<Stored>*>(buffer(i)),
             static_cast<const Stored*>(job_.inputs[i]) + offset, layouts_[i].begin(),
             layouts_[i].end(), count);
    });
  }

  void sum_tile(const Offsets& at, bool first) {
    const T* const from = terms_at(at);
    first ? expand_row(sums_, from, 1, places_at(at)) : add_rows(sums_, sums_, from, places_at(at));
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
      size = std::min(head ? head : block_, count - done);
      const int64_t ahead = done + std::min(kAhead, count);
      for (int i = 0; i < all; ++i) {
        const Stream& stream = streams_[i];
        const int place = stream.period ? int(done) % stream.period : done;
        operands[i] = stream.operand + place * stream.operand_bytes;
        if (stream.row)
          expand_numbers(buffer(i), static_cast<const T*>(job_.inputs[i]) + at[i],
                         layouts_[i][0].stride[0], stream.row, done, size);
        if (!stream.memory) continue;
        if (!plan_.fits_cache && (i < inputs || !plan_.bypasses_cache) && stream.to_next_tile)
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

  // Sums a tile of `count` places along its summed axes, and returns how many are left. The tile is
  // in `terms`, or else in `to`.
  int64_t fold_tile(A* to, int64_t count, const T* terms = nullptr) const {
    int64_t inner = 1;
    for (int i = plan_.tile.rank() - 1; i >= 0; --i) {
      const int64_t size = i ? plan_.tile[i].size : count / inner;
      if (plan_.tile[i].stride[plan_.summed]) {
        inner *= size;
      } else if (size > 1) {
        count /= size;
        terms ? fold(to, std::exchange(terms, nullptr), count / inner, size, inner)
              : fold(to, to, count / inner, size, inner);
      }
    }
    if (terms) expand_row(to, terms, 1, count);
    return count;
  }

  // A folded tile is dense in the output.
  void write_sums(const Offsets& task, int64_t count) {
    const int64_t offset = task[plan_.summed];
    partials_
        ? write_row(partials_ + offset, sums_, count)
        : write_row(static_cast<T*>(job_.outputs[plan_.summed - kOutput]) + offset, sums_, count);
  }

  const Job& job_;
  const Plan& plan_;
  const Loop& loop_;
  A* const partials_;
  const int64_t block_, tile_, pitch_;
  Workspace<A> buffers_;
  A* const sums_;
  bool only_sums_;  // of a dense input, which needs no functor
  Stream streams_[kMostInputs + kMostOutputs];
  AxesOf<1, Axes::kCapacity> layouts_[kMostInputs];
  int64_t held_[kMostInputs] = {}, held_count_[kMostInputs] = {};  // what each input's buffer holds
};

// A task is a row, or a piece of a long one. The last piece takes what is left over.
inline void share_rows(const Job& job, const Loop& loop, const Runtime& runtime) {
  constexpr int64_t kPiece = 1024;
  if (!loop.run_rows) throw std::logic_error("paddle_ops: this functor has no rows kernel here");
  Axes tasks = job.plan.axes;
  Axis row = tasks.remove(tasks.rank() - 1);
  row.stride[kPosition] = 1;
  const int64_t pieces = std::max<int64_t>(1, row.size / kPiece);
  if (pieces > 1) tasks.push({pieces, row.in_steps_of(kPiece).stride});
  const Offsets step = tasks.innermost().stride;
  share(runtime, tasks.count(), 10.0 + row.size / pieces, [&](int64_t begin, int64_t end) {
    for_each_run(tasks, begin, end, kNever, [&](const Offsets& first, int64_t count) {
      const int64_t left = row.size - first[kPosition];
      const int64_t length = left < (count + 1) * kPiece ? left : count * kPiece;
      loop.run_rows(loop.functor, job, {first, step, pieces > 1 ? 1 : count, length});
    });
  });
}

template <class T>
void run_tasks(const Job& job, const Loop& loop, const Runtime& runtime) {
  using A = Acc<T>;
  const Plan& plan = job.plan;
  if (plan.kernel == Kernel::rows) return share_rows(job, loop, runtime);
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

}  // namespace map_detail

template <class Functor>
void map(const Functor& functor, const map::Job& job, const Runtime& runtime) {
  using namespace map_detail;
  visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    run_tasks<T>(job, loop_of<T>(functor), runtime);
  });
}

}  // namespace paddle_ops::cpu
