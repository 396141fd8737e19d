// The costly functors branch and call the C library, so their loops do not vectorise. A shortcut
// computes a whole vector for ordinary operands, and leaves the other lanes to its functor.
#pragma once

#include "cpu/map/loops.h"
#include "cpu/simd/power.h"
#include "math/map/elementwise.h"

namespace paddle_ops::cpu::map_detail {

// A functor's outputs, which are right in the `sure` lanes.
template <class V, int Outputs>
struct Guess {
  V values[Outputs];
  MaskOf<V> sure;
};

template <class V>
PADDLE_OPS_INLINE Guess<V, 2> shortcut(elementwise::Divmod, V x, V y) {
  V whole{}, rest;              // a quotient that may be off by one, and its exact remainder
  V zero_whole{}, zero_rest{};  // zeros with Python's signs
  MaskOf<V> sure;
  if constexpr (std::is_integral_v<LaneOf<V>>) {
    // Doubles divide such integers exactly, and no quotient overflows.
    constexpr LaneOf<V> largest = sizeof(LaneOf<V>) == 4 ? INT32_MAX : (int64_t{1} << 52);
    sure = (x >= -largest) & (x <= largest) & (y != 0);
    x = sure ? x : 0, y = sure ? y : 1;
    for (int lane = 0; lane < kLanesIn<V>; ++lane)
      whole[lane] = static_cast<double>(x[lane]) / static_cast<double>(y[lane]);
    rest = x - whole * y;
  } else {
    whole = nearest_integer(x / y), rest = multiply_subtract(whole, y, x);
    zero_whole = x / y * 0, zero_rest = y * 0;
    sure = (magnitude(whole) < kLargestWhole<V>)&(rest == rest);
  }
  const MaskOf<V> under = (rest != 0) & ((rest < 0) ^ (y < 0));
  whole -= under ? 1 - V{} : V{}, rest += under ? y : V{};
  return {{whole == 0 ? zero_whole : whole, rest == 0 ? zero_rest : rest}, sure};
}

template <class V>
PADDLE_OPS_INLINE Guess<V, 1> shortcut(elementwise::FloorDivide, V x, V y) {
  const auto [both, sure] = shortcut(elementwise::Divmod{}, x, y);
  return {{both[0]}, sure};
}

template <class V>
PADDLE_OPS_INLINE Guess<V, 1> shortcut(elementwise::Remainder, V x, V y) {
  const auto [both, sure] = shortcut(elementwise::Divmod{}, x, y);
  return {{both[1]}, sure};
}

template <class V>
PADDLE_OPS_INLINE Guess<V, 2> shortcut(elementwise::Remainder::Gradient, V g, V x, V y) {
  const auto [both, sure] = shortcut(elementwise::Divmod{}, x, y);
  return {{g, -g * both[0]}, sure};
}

// `log` is that of x's magnitude.
template <class V>
PADDLE_OPS_INLINE Guess<V, 1> power_from_log(V x, Precise<V> log, V y) {
  const Precise<V> exponent = log * y;
  const V size = precise_exp(exponent), half = y * constant<V>(0.5);
  const auto is_ordinary = (magnitude(x) >= FloatLimits<V>::min()) &
                           (magnitude(x) < FloatLimits<V>::max() / 2) &
                           (magnitude(exponent.high) < kLargestLog<V>);
  const auto is_whole = (nearest_integer(y) == y) & (magnitude(y) < kLargestWhole<V>);
  return {{(x < 0) & (nearest_integer(half) != half) ? -size : size},
          is_ordinary & ((x > 0) | is_whole)};
}

template <class V>
PADDLE_OPS_INLINE Guess<V, 1> shortcut(elementwise::Power, V x, V y) {
  return power_from_log(x, precise_log(magnitude(x)), y);
}

template <class V>
PADDLE_OPS_INLINE Guess<V, 2> shortcut(elementwise::Power::Gradient, V g, V x, V y) {
  const Precise<V> log = precise_log(magnitude(x));
  const Guess<V, 1> power = power_from_log(x, log, y), lower = power_from_log(x, log, y - 1);
  return {{y == 0 ? V{} : g * (y * lower.values[0]),
           x < 0 ? not_a_number<V>() : g * (power.values[0] * (log.high + log.low))},
          power.sure & lower.sure};
}

template <class Functor, class A>
constexpr bool kHasShortcut =
    kIsCostly<Functor> && kLanes<A> > 1 && !kIsComplex<A> &&
    !(std::is_integral_v<A> && std::is_same_v<Functor, elementwise::Power>);

// In place of run_functor. It only stores its results, and leaves every other Fate to the caller.
template <class Functor, class A>
PADDLE_OPS_KERNEL int64_t run_shortcut(const void* functor, const void* const* from,
                                       void* const* to, int64_t count, const Fate*, void*) {
  using S = Signature<Functor, A>;
  for (int64_t e = 0; e < count; e += kLanes<A>) {
    const int used = std::min<int64_t>(kLanes<A>, count - e);
    std::array<Vec<A>, S::kInputs> arguments;
    unroll<S::kInputs>([&](int i) {
      const A* const at = static_cast<const A*>(from[i]) + e;
      arguments[i] = used == kLanes<A> ? load(at) : load(at, used);
    });
    const auto guess = std::apply([](auto... a) { return shortcut(Functor{}, a...); }, arguments);
    A* outputs[S::kOutputs];
    unroll<S::kOutputs>([&](int o) {
      outputs[o] = static_cast<A*>(to[o]) + e;
      used == kLanes<A> ? store(outputs[o], guess.values[o])
                        : store(outputs[o], guess.values[o], used);
    });
    if (!any(~guess.sure)) continue;
    for (int lane = 0; lane < used; ++lane) {
      if (!guess.sure[lane])
        apply<S>(*static_cast<const Functor*>(functor), from, e + lane, 1, outputs,
                 [](A result) { return result; });
      for (A*& output : outputs) ++output;
    }
  }
  return 0;
}

}  // namespace paddle_ops::cpu::map_detail
