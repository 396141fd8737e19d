#include "harness.h"
#include "math/map/elementwise.h"
#include "math/map/functor_kernels.h"
#include "plan/map/planner.h"

namespace paddle_ops::tests {
namespace {

using namespace map;
using Sizes = std::array<int64_t, 3>;

// x * y and its gradients, where y has the axes with a bit in `kept`.
template <class T>
void check(DType dtype, Sizes sizes, int kept) {
  Axes forward, backward;
  int64_t whole = 1, part = 1;
  for (int d = 2; d >= 0; --d) {
    const int64_t step = kept >> d & 1 ? part : 0;
    forward.push({sizes[d], {whole, step, 0, 0, whole}});
    backward.push({sizes[d], {whole, whole, step, 0, whole, step}});
    whole *= sizes[d], part *= step ? sizes[d] : 1;
  }
  forward.order_by(kOutput), backward.order_by(kOutput);
  const Guarded<T> x(whole), y(part), g(whole), out(whole), dx(whole), dy(part);
  x.randomize(), y.randomize(), g.randomize();
  std::vector<Exact> product(whole), by_x(whole), by_y(part);
  Cursor at(forward, 0);
  for (int64_t i = 0; i < whole; ++i, at.advance()) {
    const int64_t j = at.offset(1);
    product[i] = x[i] * y[j], by_x[i] = g[i] * std::conj(y[j]), by_y[j] += g[i] * std::conj(x[i]);
  }

  Hardware cpu(Backend::cpu, vector_bytes());
  Thresholds thresholds(cpu);
  thresholds.largest_tile = thresholds.smallest_tile = 512;
  cpu.uncached_bytes = kept % 2 ? kNever : 0;
  thresholds.cached_bytes = kept == 3 ? 0 : kNever;
  using elementwise::Multiply;
  constexpr int multiply = elementwise::place_of<Multiply>();
  const Problem problem{dtype, forward, 2, -1, kernels_of_functor<Multiply>()};
  const Job job{plan(problem, thresholds), {x.data(), y.data()}, {}, {out.data()}, false};
  paddle_ops_map.run(multiply, false, job, runtime);
  expect(describe(job.plan), out, product);
  if (is_integer(dtype)) return;
  const Problem of_gradient{dtype, backward, 3, part < whole ? kOutput + 1 : -1,
                            kernels_of_functor<Multiply::Gradient>()};
  const Job gradient{plan(of_gradient, thresholds),
                     {g.data(), x.data(), y.data()},
                     {},
                     {dx.data(), dy.data()},
                     false};
  paddle_ops_map.run(multiply, true, gradient, runtime);
  expect(describe(gradient.plan) + " dx", dx, by_x);
  expect(describe(gradient.plan) + " dy", dy, by_y);
}

// On small integers, whose powers and remainders are exact.
template <class T, class Functor, class Reference>
void check_costly(DType dtype, int64_t count, Reference reference) {
  const Guarded<T> x(count), y(count), out(count);
  x.randomize();
  std::vector<Exact> expected(count);
  for (int64_t i = 0; i < count; ++i) {
    y.data()[i] = narrow<T>(static_cast<Acc<T>>(1 + i % 5));
    expected[i] = reference(x[i].real(), y[i].real());
  }
  Axes axes;
  axes.push({count, {1, 1, 0, 0, 1}});
  const Hardware cpu(Backend::cpu, vector_bytes());
  const Problem problem{dtype, axes, 2, -1, kernels_of_functor<Functor>()};
  const Job job{plan(problem, Thresholds(cpu)), {x.data(), y.data()}, {}, {out.data()}, false};
  paddle_ops_map.run(elementwise::place_of<Functor>(), false, job, runtime);
  expect(describe(job.plan) + " costly", out, expected);
}

}  // namespace

void test_maps(DType dtype) {
  visit_element(dtype, [&](auto element) {
    using T = decltype(element);
    for (const Sizes sizes : {Sizes{2, 2, 2},
                              {5, 7, 3},
                              {70, 13, 3},
                              {3, 5, 49},
                              {2, 3, 1031},
                              {2, 2, 2101},
                              {67, 2, 16}})
      for (int kept = 0; kept < 8; ++kept) check<T>(dtype, sizes, kept);
    if constexpr (!kIsComplex<T>) {
      for (const int64_t count : {3, 64, 1101}) {
        check_costly<T, elementwise::Power>(dtype, count,
                                            [](double x, double y) { return std::pow(x, y); });
        check_costly<T, elementwise::Remainder>(
            dtype, count, [](double x, double y) { return x - std::floor(x / y) * y; });
      }
    }
  });
}

}  // namespace paddle_ops::tests
