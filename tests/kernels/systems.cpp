// The driver's other algorithms. Each result is checked by multiplying it out.
#include "core/visit.h"
#include "harness.h"
#include "math/linalg/cholesky.h"
#include "math/linalg/qr.h"
#include "math/linalg/solve.h"

namespace paddle_ops::tests {
namespace {

using namespace linalg;

// A dense batch of row-major or of column-major matrices.
template <class T>
struct Batch {
  int64_t count, rows, columns;
  bool by_columns = false;
  Guarded<T> numbers{count * rows * columns};

  int64_t place(int64_t p, int64_t i, int64_t j) const {
    return p * rows * columns + (by_columns ? j * rows + i : i * columns + j);
  }
  Exact operator()(int64_t p, int64_t i, int64_t j) const { return numbers[place(p, i, j)]; }
  void set(int64_t p, int64_t i, int64_t j, double value) const {
    T& entry = numbers.data()[place(p, i, j)] = T{};
    *reinterpret_cast<Real<T>*>(&entry) = narrow<Real<T>>(value);
  }
  template <class Pointer>
  MatrixBatch<Pointer> described() const {
    return {numbers.data(), rows, columns, by_columns ? 1 : columns, by_columns ? rows : 1};
  }
};

template <class T>
void run(const Kernels& kernels, DType dtype, Form form, std::vector<const Batch<T>*> inputs,
         std::vector<const Batch<T>*> results) {
  BatchJob job{dtype, {}, {}, {}, form};
  AxisOf<2 * kMostTensors> axis{inputs[0]->count, {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    job.inputs[i] = inputs[i]->template described<const void*>();
    axis.stride[i] = inputs[i]->place(1, 0, 0);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    job.results[i] = results[i]->template described<void*>();
    axis.stride[kMostTensors + i] = results[i]->place(1, 0, 0);
  }
  job.batch.append(axis);
  kernels.run(job, runtime);
}

// Checks that the sum over l of term(p, i, l, j) is each entry of `expected`.
template <class T, class Term>
void expect_product(const char* what, const Batch<T>& expected, int64_t terms, Term term) {
  std::vector<Exact> sums(expected.count * expected.rows * expected.columns);
  double size = 1;
  for (int64_t p = 0; p < expected.count; ++p)
    for (int64_t i = 0; i < expected.rows; ++i)
      for (int64_t j = 0; j < expected.columns; ++j)
        for (int64_t l = 0; l < terms; ++l) {
          sums[expected.place(p, i, j)] += term(p, i, l, j);
          size = std::max(size, std::abs(term(p, i, l, j)));
        }
  const double epsilon = sizeof(T) == 2 ? 0x1p-7 : sizeof(Real<T>) == 4 ? 0x1p-21 : 0x1p-50;
  expect(what + (" n=" + std::to_string(terms)), expected.numbers, sums,
         (terms + 2) * size * epsilon);
}

template <class T>
void check(DType dtype, int64_t count, int n, int k, bool by_columns) {
  const Batch<T> a{count, n, n, by_columns}, b{count, n, k}, x{count, n, k, by_columns};
  const Batch<T> first{count, n, n}, second{count, n, n, by_columns}, third{count, n, n};
  const bool has_gradients = sizeof(T) > 2;
  b.numbers.randomize();
  const auto with_large = [&](int shift) {
    a.numbers.randomize();
    for (int64_t p = 0; p < count; ++p)
      for (int i = 0; i < n; ++i) a.set(p, i, (i + shift * p) % n, 8 * n);
  };
  const auto hermitian = [&](int64_t p, int64_t i, int64_t j) {
    return j <= i ? a(p, i, j) : std::conj(a(p, j, i));
  };

  with_large(1);
  run<T>(paddle_ops_solve, dtype, {n, n, k, Solve::kGeneral}, {&a, &b}, {nullptr, &x});
  expect_product("solve", b, n,
                 [&](auto p, auto i, auto l, auto j) { return a(p, i, l) * x(p, l, j); });
  run<T>(paddle_ops_qr, dtype, {n, n, n}, {&a}, {&first, &second});
  expect_product("qr", a, n,
                 [&](auto p, auto i, auto l, auto j) { return second(p, i, l) * first(p, l, j); });
  const Batch<T> gradient{count, n, n};
  if (has_gradients) {
    // With a cotangent of r for r, the loss is half of a's squared norm, whose gradient is a.
    std::fill_n(third.numbers.data(), count * n * n, T{});
    run<T>(paddle_ops_qr_gradient, dtype, {n, n}, {&second, &first, &third, &first},
           {nullptr, nullptr, nullptr, nullptr, &gradient});
    expect_product("qr's gradient", gradient, n, [&](auto p, auto i, auto l, auto j) {
      return second(p, i, l) * first(p, l, j);
    });
  }

  with_large(0);
  run<T>(paddle_ops_solve, dtype, {n, n, k, Solve::kUpper}, {&a, &b}, {nullptr, &x});
  expect_product("triangular_solve", b, n, [&](auto p, auto i, auto l, auto j) {
    return l >= i ? a(p, i, l) * x(p, l, j) : 0;
  });
  run<T>(paddle_ops_cholesky, dtype, {n, n}, {&a}, {&first});
  for (int64_t p = 0; p < count; ++p)
    for (int i = 0; i < n; ++i)
      for (int j = 0; j < n; ++j)
        third.numbers.data()[third.place(p, i, j)] =
            conjugate_if(j > i, a.numbers.data()[a.place(p, std::max(i, j), std::min(i, j))]);
  expect_product("cholesky", third, n, [&](auto p, auto i, auto l, auto j) {
    return first(p, i, l) * std::conj(first(p, j, l));
  });
  run<T>(paddle_ops_solve, dtype, {n, n, k, Solve::kCholesky}, {&first, &b}, {nullptr, &x});
  expect_product("cholesky_solve", b, n,
                 [&](auto p, auto i, auto l, auto j) { return hermitian(p, i, l) * x(p, l, j); });
  if (!has_gradients) return;
  // Likewise, half of the factor's squared norm is half of the trace.
  run<T>(paddle_ops_cholesky_gradient, dtype, {n, n}, {&first, &first}, {nullptr, &gradient});
  expect_product("cholesky's gradient", gradient, n,
                 [&](auto, auto i, auto l, auto j) { return Exact(i == j && l == 0 ? 0.5 : 0); });
}

}  // namespace

void test_systems(DType dtype) {
  visit_inexact(dtype, [&](auto element) {
    for (const int n : {1, 2, 3, 4, 5, 6, 7, 16, 21})
      for (const int64_t count : {1, 19})
        for (const bool by_columns : {false, true})
          check<decltype(element)>(dtype, count, n, by_columns ? 1 : 5, by_columns);
  });
}

}  // namespace paddle_ops::tests
