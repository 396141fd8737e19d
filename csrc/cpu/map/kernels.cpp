#include "core/backend.h"
#include "cpu/map/map.h"

#include "cpu/map/shortcuts.h"

namespace paddle_ops::cpu {

static void map_elementwise(int place, bool gradient, const map::Job& job, const Runtime& runtime) {
  using namespace map_detail;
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

PADDLE_OPS_FAMILY(map::Kernels, map){isa::kName, map_elementwise};

}  // namespace paddle_ops::cpu
