#include "cpu/broadcast.h"

#include "math/elementwise.h"

namespace paddle_ops::cpu {

void map_elementwise(int place, bool gradient, const broadcast_map::Job& job,
                     const Runtime& runtime) {
  elementwise::visit_functor(place, gradient,
                             [&](auto functor, auto) { map(functor, job, runtime); });
}

}  // namespace paddle_ops::cpu
