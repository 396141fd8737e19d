// Running the kernel that a plan names, with one of our own functors.
#include <optional>

#include "core/backend.h"
#include "cuda/box/launch.h"
#include "cuda/map/elementwise.cuh"
#include "cuda/map/map.h"
#include "math/map/functor_kernels.h"
#include "plan/map/sharing.h"

namespace paddle_ops::cuda {
namespace {

template <class Functor, class T>
void map_boxes(const map::Job& given, const Runtime& runtime) {
  const Boxed& boxed = given.plan.boxed;
  BoxJob job = box_job(boxed);
  std::optional<Scratch<Acc<T>>> partials[map::kMostOutputs];
  const auto parts = [&](int o) { return boxed.grid.parts(*boxed.box, map::kOutput + o); };
  const auto sums = [&](int o) { return job.span[map::kOutput + o]; };
  for (int i = 0; i < map::kMostInputs; ++i) job.data[i] = const_cast<void*>(given.inputs[i]);
  for (int o = 0; o < map::kMostOutputs; ++o)
    job.data[map::kOutput + o] = has(job.has_parts, map::kOutput + o)
                                     ? partials[o].emplace(runtime, parts(o) * sums(o)).data()
                                     : given.outputs[o];
  launch_boxes<Functor, T>({"cuda/map/boxes.cuh", "map_boxes_kernel"}, *given.plan.sharing, boxed,
                           job, runtime);
  for (int o = 0; o < map::kMostOutputs; ++o)
    if (partials[o])
      add_parts(static_cast<T*>(given.outputs[o]), partials[o]->data(), sums(o), parts(o), 1,
                runtime);
}

template <class Functor, class T, bool Sums>
void run_kernel(const map::Job& job, const Runtime& runtime) {
  if constexpr (kernels_of_functor<Functor>().boxes && !std::is_integral_v<T>)
    if (job.plan.kernel == map::Kernel::boxes) return map_boxes<Functor, T>(job, runtime);
  map_detail::launch_map<Functor, T, Sums>({}, job, runtime);
}

void map_elementwise(int place, bool gradient, const map::Job& job, const Runtime& runtime) {
  elementwise::visit_functor(place, gradient, [&](auto functor, auto sums) {
    using Functor = decltype(functor);
    visit_kinds<kKindsOf<Functor>>(job.plan.dtype, [&](auto element) {
      run_kernel<Functor, decltype(element), decltype(sums)::value>(job, runtime);
    });
  });
}

}  // namespace

PADDLE_OPS_FAMILY(map::Kernels, map){"cuda", map_elementwise};

}  // namespace paddle_ops::cuda
