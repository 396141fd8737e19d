#include "cpu/broadcast.h"

#include "cpu/broadcast_shortcuts.h"

namespace paddle_ops::cpu {
namespace {

using namespace elementwise;

template <class Functor, class... Others>
constexpr bool kIsAmong = (std::is_same_v<Functor, Others> || ...);

template <class Functor>
constexpr bool kIsCheap =
    kIsAmong<Functor, Add, Subtract, Multiply, Divide, Extreme<true>, Extreme<false>>;
template <class Functor>
constexpr bool kOnlyCopies = kIsAmong<Functor, Add::Gradient>;

}  // namespace

void map_elementwise(int place, bool gradient, const broadcast_map::Job& job,
                     const Runtime& runtime) {
  using namespace broadcast_detail;
  visit_functor(place, gradient, [&](auto functor, auto) {
    using Functor = decltype(functor);
    visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
      using T = decltype(element);
      Loop loop;
      if constexpr (kHasShortcut<Functor, Acc<T>>) {
        loop = loop_of<T>(functor, run_shortcut<Functor, Acc<T>>);
      } else {
        loop = loop_of<T, kIsCheap<Functor>>(functor);
      }
      loop.copies = kOnlyCopies<Functor>;
      run_tasks<T>(job, loop, runtime);
    });
  });
}

}  // namespace paddle_ops::cpu
