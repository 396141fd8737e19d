// The CPU's Team: one thread, with a problem in each lane. See math/linalg/team.h.
#pragma once

#include "cpu/simd/planes.h"
#include "math/linalg/elimination.h"

namespace paddle_ops::cpu {

// Up to this size, square matrices get kernels of their own, whose loops are unrolled. Larger
// ones would spill so many registers that loops are faster.
template <class W>
constexpr int kUnrolledSide = kIsComplex<W> ? 4 : 6;

template <class W, bool Unrolled>
struct Lanes {
  using Rows = linalg::RowsInPlace<Lanes, W>;
  using Index = BitsOf<Real<W>>;
  static constexpr bool kIsAlone = true;

  Lookahead ahead;  // takes a step with each of the algorithm's
  Index is_second_try{};

  template <class Visit>
  static PADDLE_OPS_FLAT void loop(int first, int last, Visit visit) {
    if constexpr (Unrolled) {
#pragma GCC unroll 6
      for (int i = first; i < last; ++i) visit(i);
    } else {
      for (int i = first; i < last; ++i) visit(i);
    }
  }
  template <class Visit>
  static PADDLE_OPS_FLAT void share(int first, int last, Visit visit) {
    loop(first, last, visit);
  }
  template <class Visit>
  PADDLE_OPS_FLAT void steps(int count, Visit visit) {
    loop(0, count, [&](int i) { ahead.step(), visit(i); });
  }

  template <class Visit>
  static PADDLE_OPS_FLAT void runs(int first, int last, Visit visit) {
    if constexpr (Unrolled) {
      loop(first, last, [&](int i) { visit(i, std::integral_constant<int, 1>{}); });
    } else {
      constexpr int most = 4 / kParts<W>;  // enough sums to keep two units busy
      for (; first + most <= last; first += most) visit(first, std::integral_constant<int, most>{});
      if constexpr (most > 2) {
        if (last - first == 3) return visit(first, std::integral_constant<int, 3>{});
        if (last - first == 2) return visit(first, std::integral_constant<int, 2>{});
      }
      if (first < last) visit(first, std::integral_constant<int, 1>{});
    }
  }
  template <class Visit>
  static PADDLE_OPS_FLAT void share_runs(int first, int last, Visit visit) {
    runs(first, last, visit);
  }

  // Among more choices than there are lanes, it is quicker to go by the lanes.
  template <class Visit>
  static PADDLE_OPS_FLAT void choices(Index index, int first, int last, Visit visit) {
    constexpr int lanes = kLanesIn<Index>;
    if (Unrolled || last - first <= lanes)
      return loop(first, last, [&](int i) { visit(i, index == i); });
    Index own;
    unroll<lanes>([&](int lane) { own[lane] = lane; });
    const Index is_among = (index >= first) & (index < last),
                safe = is_among ? index : Index{} + first;
    const Index chosen = is_among ? own : ~Index{};
    for (int lane = 0; lane < lanes; ++lane) visit(int(safe[lane]), chosen == lane);
  }

  static PADDLE_OPS_FLAT void sync() {}
  template <class V>
  static PADDLE_OPS_FLAT V sum(V value) {
    return value;
  }
  template <class V>
  static PADDLE_OPS_FLAT V largest(V value) {
    return value;
  }
  static PADDLE_OPS_FLAT bool any(Index mask) { return cpu::any(mask); }
  static PADDLE_OPS_FLAT bool anyone(Index mask) { return cpu::any(mask); }
  static PADDLE_OPS_FLAT Real<W> root(Real<W> value) { return square_root(value); }
  static PADDLE_OPS_FLAT Real<W> inverse_root(Real<W> value) { return 1 / square_root(value); }
  template <class V>
  static PADDLE_OPS_FLAT V multiply_add(V a, V b, V c) {
    return cpu::multiply_add(a, b, c);
  }
  template <class V>
  static PADDLE_OPS_FLAT V divide(V value, V by, V) {
    return divided(value, by);
  }
};

}  // namespace paddle_ops::cpu
