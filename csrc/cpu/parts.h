// The last step of split-K: adding up the partial results of a sum that was cut into parts.
#pragma once

#include "core/axes.h"
#include "core/rounding.h"
#include "core/sums.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {

// out[i] = alpha * (the sum over p of partials[p * outputs + i]), in the order of p.
template <class T>
void add_parts(T* out, const Acc<T>* partials, int64_t outputs, int64_t parts, Real<Acc<T>> alpha,
               const Runtime& runtime) {
  constexpr int64_t kBlock = 256;
  share(runtime, ceil_div(outputs, kBlock), parts * kBlock / 2.0, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kBlock; first < std::min(outputs, end * kBlock); first += kBlock) {
      const int64_t count = std::min(kBlock, outputs - first);
      Total<Acc<T>> totals[kBlock] = {};
      for (int64_t part = 0; part < parts; ++part)
        for (int64_t i = 0; i < count; ++i) totals[i].add(partials[part * outputs + first + i]);
      for (int64_t i = 0; i < count; ++i)
        out[first + i] = narrow<T>(scaled(totals[i].value(), alpha));
    }
  });
}

}  // namespace paddle_ops::cpu
