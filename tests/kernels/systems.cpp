// The solves, Cholesky and QR. Each result is checked by multiplying it out.
#include "batches.h"
#include "math/linalg/cholesky.h"
#include "math/linalg/qr.h"
#include "math/linalg/solve.h"

namespace paddle_ops::tests {
namespace {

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
