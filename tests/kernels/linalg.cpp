#include "core/visit.h"
#include "harness.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::tests {
namespace {

using namespace linalg;

// Each matrix has one large entry in each row and column, away from the diagonal, so that it needs
// pivoting, and needs none in the reference. The last is singular.
template <class T>
void check(DType dtype, int64_t count, int64_t n, Kernel kernel) {
  const Guarded<T> x(count * n * n), signs(count);
  const Guarded<Real<T>> logarithms(count);
  const Guarded<Acc<T>> gradients(count * n * n);
  x.randomize();
  const auto column = [n](int64_t matrix, int64_t i) { return (i + matrix + 1) % n; };
  for (int64_t matrix = 0; matrix < count; ++matrix)
    for (int64_t i = 0; i < n; ++i)
      *reinterpret_cast<Real<T>*>(x.data() + (matrix * n + i) * n + column(matrix, i)) =
          narrow<Real<T>>(6 * n);
  std::fill_n(x.data() + (count - 1) * n * n, n, T{});

  const Gradient gradient = sizeof(T) == 2 ? Gradient::none : Gradient::inverse_or_zero;
  Plan plan{dtype, Value::sign_and_logarithm, gradient, n, n, 1, false, {}, kernel};
  plan.batch.append({count, {n * n}});
  paddle_ops_lu.run({plan, x.data(), signs.data(), logarithms.data(), 1,
                     sizeof(T) == 2 ? nullptr : gradients.data()},
                    runtime);

  std::vector<Exact> sign(count), logarithm(count - 1), adjoint(count * n * n);
  for (int64_t matrix = 0; matrix < count - 1; ++matrix) {
    std::vector<std::vector<Exact>> rows(n, std::vector<Exact>(2 * n));
    for (int64_t e = 0; e < n * n; ++e)
      rows[e / n][e % n] = x[matrix * n * n + e], rows[e / n][n + e / n] = 1;
    Exact determinant = (matrix + 1) * (n - 1) % 2 ? -1 : 1;
    for (int64_t k = 0; k < n; ++k) {
      const Exact pivot = rows[k][column(matrix, k)];
      determinant *= pivot;
      for (Exact& entry : rows[k]) entry /= pivot;
      for (int64_t i = 0; i < n; ++i) {
        const Exact factor = i == k ? 0 : rows[i][column(matrix, k)];
        for (int64_t j = 0; j < 2 * n; ++j) rows[i][j] -= factor * rows[k][j];
      }
    }
    sign[matrix] = determinant / std::abs(determinant),
    logarithm[matrix] = std::log(std::abs(determinant));
    for (int64_t e = 0; e < n * n; ++e)
      adjoint[(matrix * n + e % n) * n + column(matrix, e / n)] = std::conj(rows[e / n][n + e % n]);
  }
  const double tolerance = sizeof(Real<T>) == 8 ? 1e-14 : 1e-6;
  expect(describe(plan) + " sign", signs, sign, n * tolerance);
  expect(describe(plan) + " logarithm", logarithms, logarithm, n * tolerance);
  if (sizeof(T) > 2) expect(describe(plan) + " gradient", gradients, adjoint, tolerance);
}

}  // namespace

void test_factorizations(DType dtype) {
  visit_inexact(dtype, [&](auto element) {
    for (const int64_t n : {1, 2, 3, 4, 5, 8, 17})
      for (const int64_t count : {2, 16, 19})
        for (const Kernel kernel : {Kernel::small, Kernel::medium})
          check<decltype(element)>(dtype, count, n, kernel);
    check<decltype(element)>(dtype, 3, 41, Kernel::medium);
  });
}

}  // namespace paddle_ops::tests
