// Finishing a sum: adding up its parts, and scaling it.
#pragma once

#include "core/element.h"

namespace paddle_ops {

// `alpha` in the type of T's arithmetic. Integers are unsigned there, so a negative one wraps.
template <class T>
Real<Acc<T>> factor_for(double alpha) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int64_t>(alpha));
  } else {
    return static_cast<Real<Acc<T>>>(alpha);
  }
}

// Adds up the partial sums of a long sum. Float32 ones are added in double precision.
template <class A>
struct Total {
  std::conditional_t<std::is_same_v<A, float>, double, A> sum;
  PADDLE_OPS_INLINE void add(A part) { sum += part; }
  PADDLE_OPS_INLINE A value() const { return static_cast<A>(sum); }
};
template <class R>
struct Total<Complex<R>> {
  Total<R> re, im;
  PADDLE_OPS_INLINE void add(Complex<R> part) { re.add(part.re), im.add(part.im); }
  PADDLE_OPS_INLINE Complex<R> value() const { return {re.value(), im.value()}; }
};

}  // namespace paddle_ops
