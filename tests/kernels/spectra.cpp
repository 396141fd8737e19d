// Eigenproblems and the SVD. Each result is checked by multiplying it out.
#include "batches.h"
#include "math/linalg/eigenbasis.h"
#include "math/linalg/svd.h"

namespace paddle_ops::tests {
namespace {

template <class T>
void check_eigh(DType dtype, int64_t count, int n, bool by_columns) {
  const Batch<T> a{count, n, n, by_columns}, q{count, n, n}, w{count, 1, n};
  const Batch<T> root{count, n, n, by_columns}, change{count, n, n};
  a.numbers.randomize();
  for (int64_t p = 0; p < count; ++p)
    for (int i = 0; i < n; ++i) {
      a.set(p, i, i, 4 * n + i);
      for (int j = 0; j < i; ++j)
        a.numbers.data()[a.place(p, j, i)] = conjugate_if(true, a.numbers.data()[a.place(p, i, j)]);
    }
  // Errors are relative to the whole matrix, so each product is given that many more terms.
  const auto expect_a = [&](const char* what, auto term) {
    expect_product(what, a, 4 * n,
                   [&](auto p, auto i, auto l, auto j) { return l < n ? term(p, i, l, j) : 0; });
  };
  const auto composed = [&](auto p, auto i, auto l, auto j) {
    return q(p, i, l) * w(p, 0, l) * std::conj(q(p, j, l));
  };
  run<T>(paddle_ops_eigh, dtype, {n, n, 0, Eigh::kVectors}, {&a}, {&q, &w});
  expect_a("eigh", composed);
  if (sizeof(T) > 2) {
    // Half of the values' squared norm is half of a's, whose gradient is a.
    run<T>(paddle_ops_eigenbasis, dtype, {n, n, 0, Eigh::kOnlyValues}, {&q, &w, nullptr, &w},
           {nullptr, nullptr, &change});
    expect_a("eigh's gradient",
             [&](auto p, auto i, auto l, auto j) { return l ? 0 : change(p, i, j); });
  }
  run<T>(paddle_ops_eigh, dtype, {n, n, 0, Eigh::kRoot}, {&a}, {&q, &w, &root});
  expect_a("matrix_sqrth",
           [&](auto p, auto i, auto l, auto j) { return root(p, i, l) * root(p, l, j); });
  if (sizeof(T) == 2) return;
  // Along a itself, the root changes by half of itself.
  run<T>(paddle_ops_eigenbasis, dtype, {n, n, 0, Eigh::kRoot}, {&q, &w, &a},
         {nullptr, nullptr, &change});
  expect_a("matrix_sqrth's derivative",
           [&](auto p, auto i, auto l, auto j) { return 2.0 * change(p, i, l) * root(p, l, j); });
}

template <class T>
void check_svd(DType dtype, int64_t count, int m, int n, bool by_columns) {
  const Batch<T> a{count, m, n, by_columns}, u{count, m, n}, s{count, 1, n}, vt{count, n, n};
  const Batch<T> r{count, m, n, by_columns}, stretch{count, n, n};
  a.numbers.randomize();
  for (int i = 0; i < m; ++i) a.set(0, i, 0, 0);  // whose singular vector must be made up
  const auto expect_a = [&](const char* what, auto term) {
    expect_product(what, a, 4 * m,
                   [&](auto p, auto i, auto l, auto j) { return l < n ? term(p, i, l, j) : 0; });
  };
  const Form form{m, n, 0, Svd::kVectors};
  std::vector<const Batch<T>*> factors{nullptr, &s, &vt, nullptr};
  factors[Svd::slot_of_u(form)] = &u;
  run<T>(paddle_ops_svd, dtype, form, {&a}, factors);
  expect_a("svd", [&](auto p, auto i, auto l, auto j) {
    return u(p, i, l) * s(p, 0, l) * std::conj(vt(p, l, j));
  });
  run<T>(paddle_ops_svd, dtype, {m, n, 0, Svd::kPolar}, {&a},
         {nullptr, nullptr, nullptr, &r, &stretch});
  expect_a("polar", [&](auto p, auto i, auto l, auto j) { return r(p, i, l) * stretch(p, l, j); });
  if (sizeof(T) == 2) return;
  const Batch<T> of_u{count, m, n}, of_vt{count, n, n};
  std::fill_n(of_u.numbers.data(), count * m * n, T{});
  std::fill_n(of_vt.numbers.data(), count * n * n, T{});
  run<T>(paddle_ops_svd_gradient, dtype, {m, n, 1}, {&u, &s, &vt, &of_u, &s, &of_vt},
         {nullptr, nullptr, nullptr, &r});
  expect_a("svd's gradient", [&](auto p, auto i, auto l, auto j) { return l ? 0 : r(p, i, j); });
}

}  // namespace

void test_spectra(DType dtype) {
  visit_inexact(dtype, [&](auto element) {
    for (const int n : {1, 2, 3, 4, 5, 6, 7, 16})
      for (const int64_t count : {1, 11}) {
        check_eigh<decltype(element)>(dtype, count, n, count > 1);
        for (const int m : {n, n + 3}) check_svd<decltype(element)>(dtype, count, m, n, m == n);
      }
  });
}

}  // namespace paddle_ops::tests
