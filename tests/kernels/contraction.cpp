#include "core/visit.h"
#include "harness.h"
#include "plan/contraction/planner.h"

namespace paddle_ops::tests {
namespace {

using namespace contraction;

struct Sizes {
  int64_t batch, m, k, n;
};

// Sizes on both sides of each vector width.
constexpr Sizes kSizes[] = {
    {1, 1, 1, 1},    {37, 3, 3, 3},   {17, 4, 4, 1},   {9, 2, 7, 5},     {5, 12, 12, 11},
    {131, 1, 3, 1},  {67, 1, 1, 3},   {35, 1, 13, 1},  {19, 1, 1, 47},   {19, 1, 1, 40},
    {19, 1, 1, 64},  {3, 1, 301, 1},  {2, 3, 203, 4},  {1, 1, 37, 133},  {1, 67, 35, 1},
    {1, 257, 3, 3},  {2, 13, 19, 21}, {1, 7, 263, 67}, {1, 1, 17001, 1}, {3, 17, 16, 35},
    {1, 3, 4099, 3}, {2, 4, 131, 2},  {23, 1, 7, 13},  {2, 16, 70, 35},  {47, 11, 9, 43},
    {41, 5, 21, 2},  {29, 15, 10, 3}, {9, 50, 17, 6},  {1, 53, 131, 107}};

template <class T>
void check(DType dtype, Sizes s, bool x_turned, bool y_turned, bool y_shared, bool direct) {
  const Guarded<T> x(s.batch * s.m * s.k), y((y_shared ? 1 : s.batch) * s.k * s.n),
      out(s.batch * s.m * s.n);
  x.randomize(), y.randomize();
  const Axis axes[] = {{s.batch, {s.m * s.k, y_shared ? 0 : s.k * s.n, s.m * s.n}},
                       {s.m, {x_turned ? 1 : s.k, 0, s.n}},
                       {s.n, {0, y_turned ? s.k : 1, 1}},
                       {s.k, {x_turned ? s.m : 1, y_turned ? 1 : s.n, 0}}};
  Problem problem;
  problem.dtype = dtype, problem.alpha = y_shared ? -2 : 1;
  problem.conjugate[kY] = kIsComplex<T> && y_turned;
  AxesOf<3, 4> all;
  for (const Axis& axis : axes) problem.add(axis), all.push(axis);
  problem.threads = runtime.threads();
  Hardware cpu(Backend::cpu, vector_bytes());
  Thresholds thresholds(cpu);
  // BLAS and the map are run from csrc/ops.
  thresholds.blas_smallest_side = thresholds.scaled_rows_size = kNever;
  thresholds.direct_depth *= direct;
  cpu.uncached_bytes = x_turned ? kNever : 0;
  thresholds.cached_bytes = x_turned == y_shared ? kNever : 0;
  const Job job{plan(problem, thresholds), x.data(), y.data(), out.data()};
  paddle_ops_contraction.run(job, runtime);

  std::vector<Exact> expected(s.batch * s.m * s.n);
  Cursor at(all, 0);
  for (int64_t term = 0; term < all.count(); ++term, at.advance()) {
    const Exact right = y[at.offset(kY)];
    expected[at.offset(kOut)] +=
        problem.alpha * x[at.offset(kX)] * (y_turned ? std::conj(right) : right);
  }
  expect(describe(job.plan), out, expected);
}

}  // namespace

void test_contractions(DType dtype) {
  visit_element(dtype, [&](auto element) {
    for (const Sizes& sizes : kSizes)
      for (int flags = 0; flags < 16; ++flags)
        check<decltype(element)>(dtype, sizes, flags & 1, flags & 2, flags & 4, flags & 8);
  });
}

}  // namespace paddle_ops::tests
