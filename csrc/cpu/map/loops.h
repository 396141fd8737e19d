// The loops around a broadcast functor, which the compiler vectorises. They are all that a new
// functor costs to compile.
#pragma once

#include "cpu/map/fold.h"
#include "cpu/simd/expand.h"
#include "math/map/functor_kernels.h"
#include "plan/map/plan.h"

namespace paddle_ops::cpu::map_detail {

using namespace map;

// What to do with an output: store it, drop it, store it past the cache, or add it to a sum. A loop
// can do the last three a cache line at a time, which saves a second pass.
enum class Fate : uint8_t { stored, dropped, uncached, added };

// `count` rows of `length` elements, the first of which lies at `first` in the job's tensors.
struct Rows {
  const Offsets &first, &step;
  int64_t count, length;
};

// A functor, with its type erased. If `run` is given fates, it returns the number of elements to
// which it applied them. It only stores the results of the rest, which the caller must then add.
struct Loop {
  int64_t (*run)(const void* functor, const void* const* inputs, void* const* outputs,
                 int64_t count, const Fate* fates, void* sums);
  void (*run_rows)(const void* functor, const Job& job, const Rows& rows);  // or null
  const void* functor;
  int inputs, outputs, condition;
  bool is_predicate;
  bool copies;  // every output is the one input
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

// The rows kernel, which reads the tensors in place. In the cache, copying inputs into tiles would
// take as long as a cheap functor does. The last vector of a row overlaps its neighbour. `Moving`
// has a bit for each input that moves along a row, or is 0 if only the plan knows.
template <class Functor, class T, int Moving>
PADDLE_OPS_KERNEL void run_rows(const void* erased, const Job& job, const Rows& rows) {
  using A = Acc<T>;
  using S = Signature<Functor, A>;
  constexpr int lanes = kLanes<T>;
  constexpr bool converts = !std::is_same_v<T, A>;
  const Functor functor = *static_cast<const Functor*>(erased);
  const int64_t length = rows.length, last = length - lanes;
  // An input that stands still, or a dropped output, stays at a vector of its own.
  alignas(kLine) A arguments[S::kInputs][lanes], results[S::kOutputs][lanes];
  Wide<T> still[S::kInputs];
  const T* from[S::kInputs];
  T* to[S::kOutputs];
  int64_t moves[S::kInputs], is_kept[S::kOutputs], from_step[S::kInputs], to_step[S::kOutputs];
  unroll<S::kInputs>([&](int i) {
    from[i] = job.inputs[i] ? static_cast<const T*>(job.inputs[i]) + rows.first[i] : nullptr;
    from_step[i] = rows.step[i];
    moves[i] = -(Moving ? Moving >> i & 1 : job.plan.axes.innermost().stride[i]);
    still[i] = splat(load_bytes<A>(job.constants[i]));
  });
  unroll<S::kOutputs>([&](int o) {
    is_kept[o] = -int64_t(S::kOutputs == 1 || job.outputs[o]);
    to[o] = is_kept[o] ? static_cast<T*>(job.outputs[o]) + rows.first[kOutput + o]
                       : reinterpret_cast<T*>(results[o]);
    to_step[o] = rows.step[kOutput + o];
  });
  Real<A> one = 1;  // as in run_functor
  asm("" : "+m"(one));
  for (int64_t left = rows.count; left--;) {
    const A* read[S::kInputs];
    unroll<S::kInputs>([&](int i) {
      read[i] = moves[i] && !converts ? reinterpret_cast<const A*>(from[i]) : arguments[i];
      if (moves[i]) return;
      if (from[i]) still[i] = splat(widen(*from[i]));
      if (!converts) store(arguments[i], still[i]);
    });
    const auto run_vector = [&](int64_t e, int count = kLanes<T>) __attribute__((always_inline)) {
      const void* inputs[S::kInputs];
      A* outputs[S::kOutputs];
      unroll<S::kInputs>([&](int i) {
        if (converts) store(arguments[i], moves[i] ? load(from[i] + e) : still[i]);
        inputs[i] = converts ? arguments[i] : read[i] + (e & moves[i]);
      });
      unroll<S::kOutputs>([&](int o) {
        outputs[o] = converts ? results[o] : reinterpret_cast<A*>(to[o]) + (e & is_kept[o]);
      });
      apply<S>(functor, inputs, 0, count, outputs,
               [&](auto result) { return converts && S::kOutputs > 1 ? result * one : result; });
      unroll<S::kOutputs>([&](int o) {
        if (converts && is_kept[o]) store(to[o] + e, load(results[o]));
      });
    };
    int64_t e = 0;
    // A cheap functor only waits for memory, so it prefetches, and takes two vectors at a time.
    if constexpr (Moving) {
      constexpr int64_t kAhead = 1024 / sizeof(T);
      for (; e + lanes < last; e += 2 * lanes) {
        unroll<S::kInputs>([&](int i) {
          if (Moving >> i & 1) prefetch(from[i] + e, kAhead, 2 * lanes);
        });
        prefetch(to[0] + e, kAhead, 2 * lanes);
        run_vector(e), run_vector(e + lanes);
      }
    }
    for (; e < last; e += lanes) run_vector(e);
    // Half a vector divides in half the time, which counts on a short row.
    const bool half_is_enough = Moving && !converts && length - e <= lanes / 2;
    half_is_enough ? run_vector(length - lanes / 2, lanes / 2) : run_vector(last);
    unroll<S::kInputs>([&](int i) { from[i] += from_step[i]; });
    unroll<S::kOutputs>([&](int o) { to[o] += to_step[o]; });
  }
}

// A cheap functor of real numbers is compiled for each way in which they can move.
template <class Functor, class T>
void run_any_rows(const void* functor, const Job& job, const Rows& rows) {
  if constexpr (kIsCheap<Functor> && !kIsComplex<T>) {
    const Offsets moves = job.plan.axes.innermost().stride;
    with_constant<3>(moves[0] + 2 * moves[1],
                     [&](auto moving) { run_rows<Functor, T, moving>(functor, job, rows); });
  } else {
    run_rows<Functor, T, 0>(functor, job, rows);
  }
}

template <class T, class Functor>
Loop loop_of(const Functor& functor, decltype(Loop::run) run = run_functor<Functor, Acc<T>>) {
  using S = Signature<Functor, Acc<T>>;
  Loop loop{run,
            nullptr,
            &functor,
            S::kInputs,
            S::kOutputs,
            kConditionOf<Functor>,
            S::kIsPredicate,
            kOnlyCopies<Functor>};
  if constexpr (kLanes<T> > 1 && kernels_of_functor<Functor>().rows)
    loop.run_rows = run_any_rows<Functor, T>;
  return loop;
}

}  // namespace paddle_ops::cpu::map_detail
