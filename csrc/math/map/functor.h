// What the broadcast kernels need to know of a functor.
#pragma once

#include <array>

#include "core/number.h"
#include "core/visit.h"

namespace paddle_ops {

// The dtypes that a functor takes, as `static constexpr int kKinds`. The default is kFloats.
enum Kinds { kBools = 1, kIntegers = 2, kFloats = 4, kComplexes = 8 };

template <class T>
constexpr int kKindOf = kIsComplex<T>           ? kComplexes
                        : std::is_integral_v<T> ? kIntegers
                                                : kFloats;

template <class Functor, class = void>
constexpr int kKindsOf = kFloats;
template <class Functor>
constexpr int kKindsOf<Functor, std::void_t<decltype(Functor::kKinds)>> = Functor::kKinds;

// With `static constexpr int kCondition`, that input is a bool whatever the others are.
template <class Functor, class = void>
constexpr int kConditionOf = -1;
template <class Functor>
constexpr int kConditionOf<Functor, std::void_t<decltype(Functor::kCondition)>> =
    Functor::kCondition;

// A functor that declares `kCostly` is bound by arithmetic, so the kernels do not unroll it: that
// would only cost build time.
template <class Functor, class = void>
constexpr bool kIsCostly = false;
template <class Functor>
constexpr bool kIsCostly<Functor, std::void_t<decltype(Functor::kCostly)>> = true;

// A functor that declares `kCheap` has two inputs, and so little arithmetic that indexing them is
// half of its time. The CPU gives it a loop for each way in which they can be broadcast.
template <class Functor, class = void>
constexpr bool kIsCheap = false;
template <class Functor>
constexpr bool kIsCheap<Functor, std::void_t<decltype(Functor::kCheap)>> = true;

// A functor that declares `kCopies` has one input, and every output is a copy of it.
template <class Functor, class = void>
constexpr bool kOnlyCopies = false;
template <class Functor>
constexpr bool kOnlyCopies<Functor, std::void_t<decltype(Functor::kCopies)>> = true;

template <class Result>
struct OutputsOf {
  using type = std::array<Result, 1>;
};
template <>
struct OutputsOf<bool> {
  using type = std::array<uint8_t, 1>;
};
template <class Result, size_t Count>
struct OutputsOf<std::array<Result, Count>> {
  using type = std::array<Result, Count>;
};

// The inputs and outputs of a functor on elements stored as T. The functor returns an Acc<T>, a
// std::array of them, or a bool.
template <class Functor, class T>
struct Signature {
  using A = Acc<T>;
  template <int I>
  using Stored = std::conditional_t<I == kConditionOf<Functor>, uint8_t, T>;
  template <int I>
  using Argument = Acc<Stored<I>>;

  template <int... I>
  static constexpr int count_inputs() {
    if constexpr (sizeof...(I) == 4 || std::is_invocable_v<const Functor&, Argument<I>...>) {
      return sizeof...(I);
    } else {
      return count_inputs<I..., sizeof...(I)>();
    }
  }
  static constexpr int kInputs = count_inputs<0>();

  template <int... I>
  static auto result(std::integer_sequence<int, I...>)
      -> std::invoke_result_t<const Functor&, Argument<I>...>;
  using Outputs =
      typename OutputsOf<decltype(result(std::make_integer_sequence<int, kInputs>{}))>::type;
  static constexpr int kOutputs = std::tuple_size_v<Outputs>;
  static constexpr bool kIsPredicate = std::is_same_v<typename Outputs::value_type, uint8_t>;
  using StoredOutput = std::conditional_t<kIsPredicate, uint8_t, T>;

  // `argument(i)` gives input i, for a std::integral_constant i.
  template <class Arguments>
  static PADDLE_OPS_INLINE Outputs call(const Functor& functor, Arguments argument) {
    return call(functor, argument, std::make_integer_sequence<int, kInputs>{});
  }
  template <class Arguments, int... I>
  static PADDLE_OPS_INLINE Outputs call(const Functor& functor, Arguments argument,
                                        std::integer_sequence<int, I...>) {
    return {functor(argument(std::integral_constant<int, I>{})...)};
  }
};

#ifndef __CUDACC_RTC__

// Calls visit(T{}) with the dtype's element type, if that is one of OfKinds. Integers are signed.
template <int OfKinds, class Visit>
void visit_kinds(DType dtype, Visit&& visit) {
  visit_element(dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr ((kKindOf<T> & OfKinds) != 0) {
      if constexpr (std::is_integral_v<T>) {
        visit(std::make_signed_t<T>{});
      } else {
        visit(element);
      }
    }
  });
}

#endif

}  // namespace paddle_ops
