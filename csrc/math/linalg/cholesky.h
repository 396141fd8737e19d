// The Cholesky factorisation a = l l^H, and its gradient.
#pragma once

#include "math/linalg/substitution.h"

namespace paddle_ops::linalg {

// The matrix becomes l. No sum of squares exceeds a diagonal entry, so only a tiny matrix is
// scaled.
struct Cholesky : Plain {
  enum { kMatrix, kInfo, kSlots };

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    return which == kMatrix ? Slot{form.n, form.n, Part::lower} : Slot{form.failure >= kReport, 1};
  }
  static constexpr int cost(const Form& form) { return form.n * form.n * form.n / 6; }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int n = form.n;
    const Matrix<W> a = slots[kMatrix];
    const bool reports = form.failure == kReport;
    R info{}, fault{}, trace{};
    if (form.failure == kSpoil) team.loop(0, n, [&](int i) { trace += real_part(a(i, i)); });
    const R one = constant<R>(1);
    R factor = lift_for(trace);
    scale_lower(team, a, n, factor);
    team.steps(n, [&](int j) {
      const R given = real_part(a(j, j));
      R squares{};
      team.loop(0, j, [&](int l) { squares = add_square<Team>(squares, a(j, l)); });
      const R pivot = given - squares, root = square_root(pivot), inverse = reciprocal(root);
      fault += nan_unless_finite(root * inverse);
      // LAPACK stops at a bad pivot, and leaves the rest of the matrix as it was. The pivot becomes
      // NaN, as in cuSOLVER, since compiled code may never look at `info`.
      R diagonal = root;
      if (reports) {
        diagonal = select(info == R{}, select(pivot > R{}, root, not_a_number<R>()), given);
        info = select((info == R{}) & !(pivot > R{}), constant<R>(j + 1), info);
      } else if (form.failure == kDoubt) {
        info = select(is_beyond_doubt(pivot, magnitude(given)), info, constant<R>(-1));
      }
      for_each_sum(
          team, {j + 1, n}, {0, j}, [](int) { return W{}; },
          [&](int l) { return conjugate(a(j, l)); }, [&](int i, int l) { return a(i, l); },
          [&](int i, W sum) {
            W entry = scaled(a(i, j) - sum, inverse);
            a(i, j) = reports ? select(info == R{}, entry, a(i, j)) : entry;
            a(j, i) = W{};
          });
      team.sync();
      put(team, a(j, j), from_real<W>(diagonal));
    });
    if (form.failure >= kReport) return put(team, slots[kInfo](0, 0), from_real<W>(info));
    if (team.any(factor != one)) factor = reciprocal(square_root(factor));
    scale_lower(team, a, n, factor);
    fill_where(team, fault != R{}, a, n, n, not_a_number<W>());
  }

 private:
  template <class Team, class W>
  static PADDLE_OPS_FLAT void scale_lower(Team& team, Matrix<W> a, int n, Real<W> factor) {
    team.sync();
    if (team.any(factor != constant<Real<W>>(1)))
      team.share(0, n, [&](int i) {
        team.loop(0, i + 1, [&](int j) { a(i, j) = scaled(a(i, j), factor); });
      });
    team.sync();
  }
};

// The cotangent g of l becomes the gradient inverse(l)^H s inverse(l), where s has the lower
// triangle of l^H g / 2, and the adjoint of that above the diagonal.
struct CholeskyGradient : Plain {
  enum { kFactor, kCotangent, kSlots };

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    return {form.n, form.n, Part::lower, which == kFactor};
  }
  static constexpr int cost(const Form& form) { return form.n * form.n * form.n; }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    const int n = form.n;
    const Matrix<W> l = slots[kFactor], g = slots[kCotangent];
    const auto is_unused = size_of(team, g, n, n, Part::lower) == Real<W>{};
    team.sync();
    team.steps(n, [&](int i) {
      for_each_sum(
          team, {0, i + 1}, {i, n}, [](int) { return W{}; },
          [&](int r) { return conjugate(l(r, i)); }, [&](int j, int r) { return g(r, j); },
          [&](int j, W sum) {
            W half = scaled(sum, constant<Real<W>>(0.5));
            g(j, i) = conjugate(half);
            g(i, j) = half;
          });
    });
    team.sync();
    substitute(team, Triangle<W>{l, false}.adjoint(), g, n, n);
    team.sync();
    substitute(team, Triangle<W>{l.transposed(), true}, g.transposed(), n, n);
    fill_where(team, is_unused, g, n, n, W{});
  }
};

}  // namespace paddle_ops::linalg
