// Turning loops and run-time values into compile-time constants.
#pragma once

#include <cstdint>
#include <utility>

#include "core/inline.h"

namespace paddle_ops {

// Calls visit(std::integral_constant<int, i>) for i from 0 to Count - 1.
template <class Visit, int... I>
PADDLE_OPS_INLINE void unroll(Visit&& visit, std::integer_sequence<int, I...>) {
  (visit(std::integral_constant<int, I>{}), ...);
}
template <int Count, class Visit>
PADDLE_OPS_INLINE void unroll(Visit&& visit) {
  unroll(visit, std::make_integer_sequence<int, Count>{});
}

// Calls visit(std::integral_constant<int, value>), for a value from 1 to Largest.
template <int Largest, class Visit>
PADDLE_OPS_INLINE void with_constant(int64_t value, Visit&& visit) {
  if constexpr (Largest > 1) {
    if (value < Largest) return with_constant<Largest - 1>(value, visit);
  }
  visit(std::integral_constant<int, Largest>{});
}

}  // namespace paddle_ops
