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
      Loop loop;
      if constexpr (kHasShortcut<Functor, Acc<T>>) {
        loop = loop_of<T>(functor, run_shortcut<Functor, Acc<T>>);
      } else {
        loop = loop_of<T>(functor);
      }
      loop.copies = std::is_same_v<Functor, elementwise::Add::Gradient>;
      run_tasks<T>(job, loop, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
