// The elementwise operators' functors. A Gradient takes the cotangent g and then the inputs, as far
// as it needs them, and returns one gradient for each input.
#pragma once

#include <functional>
#include <tuple>

#include "math/map/arithmetic.h"
#include "math/map/functor.h"

namespace paddle_ops::elementwise {

constexpr int kReals = kIntegers | kFloats, kNumbers = kReals | kComplexes;
constexpr int kInexact = kFloats | kComplexes;

template <class A>
using Pair = std::array<A, 2>;

// The base of a functor that takes these Kinds of dtype. By default it has no gradient.
template <int OfKinds>
struct On {
  static constexpr int kKinds = OfKinds;
  using Gradient = void;
};

template <int OfKinds = kFloats>
struct GradientOn {
  static constexpr int kKinds = OfKinds;
};

struct Add : On<kBools | kNumbers> {
  static constexpr bool kCheap = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return wrapping(x) + wrapping(y);
  }
  struct Gradient : GradientOn<kInexact> {
    static constexpr bool kCopies = true;
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g) const {
      return {g, g};
    }
  };
};

struct Subtract : On<kNumbers> {
  static constexpr bool kCheap = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return wrapping(x) - wrapping(y);
  }
  struct Gradient : GradientOn<kInexact> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g) const {
      return {g, -g};
    }
  };
};

// x + alpha * y.
struct AddScaled : On<kBools | kNumbers> {
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y, A alpha) const {
    if constexpr (std::is_integral_v<A>) {
      return wrapping(x) + wrapping(alpha) * wrapping(y);
    } else if constexpr (kIsComplex<A>) {
      return x + product(alpha, y);
    } else {
      return std::fma(alpha, y, x);
    }
  }
  struct Gradient : GradientOn<kInexact> {
    template <class A>
    PADDLE_OPS_INLINE std::array<A, 3> operator()(A g, A, A y, A alpha) const {
      return {g, g * conjugate(alpha), g * conjugate(y)};
    }
  };
};

struct Multiply : On<kBools | kNumbers> {
  static constexpr bool kCheap = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return product(x, y);
  }
  struct Gradient : GradientOn<kInexact> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      return {product(g, conjugate(y)), product(g, conjugate(x))};
    }
  };
};

struct Divide : On<kNumbers> {
  static constexpr bool kCheap = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return quotient(x, y);
  }
  struct Gradient : GradientOn<kInexact> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      const A dx = g / conjugate(y), ratio = conjugate(x / y);
      // dy = -(g / y) * (x / y). If either quotient overflows or underflows, the second division by
      // y comes last instead.
      const A late = select(is_normal(dx) | (g == A{}), dx * conjugate(x), g * ratio);
      return {dx, -select(is_normal(dx) & is_normal(ratio), dx * ratio, late / conjugate(y))};
    }
  };
};

// maximum and minimum: NaN wins, and a tie shares the gradient.
template <bool Larger>
struct Extreme : On<kBools | kReals> {
  static constexpr bool kCheap = true;
  template <class A>
  static PADDLE_OPS_INLINE bool beats(A x, A y) {
    return Larger ? x > y : x < y;
  }
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return beats(x, y) | (x != x) ? x : y;
  }
  struct Gradient : GradientOn<> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      const A tied = x == y ? g / 2 : 0;
      return {beats(x, y) ? g : tied, beats(y, x) ? g : tied};
    }
  };
};

// fmax and fmin: NaN loses, and x wins a tie.
template <bool Larger>
struct ExtremeNumber : On<kBools | kReals> {
  template <class A>
  static PADDLE_OPS_INLINE bool wins(A x, A y) {
    return (Larger ? x >= y : x <= y) | (y != y);
  }
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return wins(x, y) ? x : y;
  }
  struct Gradient : GradientOn<> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      return {wins(x, y) ? g : 0, wins(x, y) ? 0 : g};
    }
  };
};

struct Power : On<kNumbers> {
  static constexpr bool kCostly = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return power(x, y);
  }
  struct Gradient : GradientOn<kInexact> {
    static constexpr bool kCostly = true;
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      const bool flat = x == A{} && real_part(y) >= 0;
      return {y == A{} ? A{} : g * conjugate(y * power(x, y - constant<A>(1))),
              flat ? A{} : g * conjugate(power(x, y) * logarithm(x))};
    }
  };
};

// Power with a constant exponent, which needs no gradient and which small_power can take.
struct SmallPower : On<kFloats> {
  static bool takes(double y) { return std::fabs(y) <= 4 && 2 * y == std::rint(2 * y); }
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return small_power(x, y);
  }
  struct Gradient : GradientOn<> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      return {y == 0 ? 0 : g * (y * small_power(x, y - 1)), 0};
    }
  };
};

struct Remainder : On<kReals> {
  static constexpr bool kCostly = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return floor_divmod(x, y)[1];
  }
  struct Gradient : GradientOn<> {
    static constexpr bool kCostly = true;
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x, A y) const {
      return {g, -g * floor_divmod(x, y)[0]};
    }
  };
};

struct FloorDivide : On<kReals> {
  static constexpr bool kCostly = true;
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return floor_divmod(x, y)[0];
  }
};

struct Divmod : On<kReals> {
  static constexpr bool kCostly = true;
  template <class A>
  PADDLE_OPS_INLINE Pair<A> operator()(A x, A y) const {
    return floor_divmod(x, y);
  }
  using Gradient = Remainder::Gradient;
};

struct Heaviside : On<kBools | kReals> {
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y) const {
    return x == 0 ? y : x > 0 ? 1 : 0;
  }
  struct Gradient : GradientOn<> {
    template <class A>
    PADDLE_OPS_INLINE Pair<A> operator()(A g, A x) const {
      return {0, x == 0 ? g : 0};
    }
  };
};

template <bool Same>
struct Equal : On<kBools | kNumbers> {
  template <class A>
  PADDLE_OPS_INLINE bool operator()(A x, A y) const {
    return (x == y) == Same;
  }
};

template <class Relation>
struct Ordered : On<kBools | kReals> {
  template <class A>
  PADDLE_OPS_INLINE bool operator()(A x, A y) const {
    return Relation()(x, y);
  }
};

struct Where : On<kBools | kNumbers> {
  static constexpr int kCondition = 0;
  template <class A>
  PADDLE_OPS_INLINE A operator()(uint8_t condition, A x, A y) const {
    return select(condition != 0, x, y);
  }
  struct Gradient : GradientOn<kInexact> {
    static constexpr int kCondition = 1;
    template <class A>
    PADDLE_OPS_INLINE std::array<A, 3> operator()(A g, uint8_t condition) const {
      return {A{}, select(condition != 0, g, A{}), select(condition != 0, A{}, g)};
    }
  };
};

// Interpolates from the nearer end, so that weights of 0 and 1 give exactly x and y.
struct Lerp : On<kFloats> {
  template <class A>
  PADDLE_OPS_INLINE A operator()(A x, A y, A weight) const {
    const bool early = (weight < A(0.5)) | (x == y);
    const A near = (early ? x : y) + (early ? weight : weight - 1) * (y - x);
    const A halved = x / 2 + weight * (y / 2 - x / 2);
    return weight == 0 ? x : weight == 1 ? y : is_below_overflow(near) ? near : 2 * halved;
  }
  struct Gradient : GradientOn<> {
    template <class A>
    PADDLE_OPS_INLINE std::array<A, 3> operator()(A g, A x, A y, A weight) const {
      return {g * (1 - weight), g * weight,
              is_below_overflow(y - x) ? g * (y - x) : g * (y / 2 - x / 2) * 2};
    }
  };
};

// NaN where a determinant's sign is zero and the value is not. It marks the derivatives of singular
// matrices; see ops/linalg/spoil.h.
struct Spoil : On<kInexact> {
  template <class A>
  PADDLE_OPS_INLINE A operator()(A value, A sign) const {
    return select((sign == A{}) & !(value == A{}), not_a_number<A>(), value);
  }
};

#ifndef __CUDACC_RTC__

// The operators tell a back end which functor to run by its index in this list.
using Functors =
    std::tuple<Add, Subtract, AddScaled, Multiply, Divide, Extreme<true>, Extreme<false>,
               ExtremeNumber<true>, ExtremeNumber<false>, Power, SmallPower, Remainder, FloorDivide,
               Divmod, Heaviside, Equal<true>, Equal<false>, Ordered<std::less<>>,
               Ordered<std::less_equal<>>, Ordered<std::greater<>>, Ordered<std::greater_equal<>>,
               Where, Lerp, Spoil>;

template <class Functor, int Place = 0>
constexpr int place_of() {
  if constexpr (std::is_same_v<Functor, std::tuple_element_t<Place, Functors>>) {
    return Place;
  } else {
    return place_of<Functor, Place + 1>();
  }
}

// Calls visit with the functor at a place, or with its gradient, and with `gradient` as a type.
template <class Visit>
void visit_functor(int place, bool gradient, Visit&& visit) {
  const auto visit_if_next = [&](auto functor) {
    using Functor = decltype(functor);
    if (place-- != 0) return;
    if (!gradient) return visit(Functor{}, std::false_type{});
    if constexpr (!std::is_void_v<typename Functor::Gradient>)
      visit(typename Functor::Gradient{}, std::true_type{});
  };
  std::apply([&](auto... functors) { (visit_if_next(functors), ...); }, Functors{});
}

#endif

}  // namespace paddle_ops::elementwise
