#include "cpu/broadcast.h"

#include "cpu/broadcast_shortcuts.h"

namespace paddle_ops::cpu {

void map_elementwise(int place, bool gradient, const broadcast_map::Job& job,
                     const Runtime& runtime) {
  using namespace broadcast_detail;
  elementwise::visit_functor(place, gradient, [&](auto functor, auto) {
    using Functor = decltype(functor);
    visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
      using T = decltype(element);
      if constexpr (kHasShortcut<Functor, Acc<T>>) {
        run_tasks<T>(job, loop_of<T>(functor, run_shortcut<Functor, Acc<T>>), runtime);
      } else {
        run_tasks<T>(job, loop_of<T>(functor), runtime);
      }
    });
  });
}

}  // namespace paddle_ops::cpu
