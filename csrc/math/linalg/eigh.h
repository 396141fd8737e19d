// The eigendecomposition a = q diag(w) q^H of a Hermitian matrix, and functions of such a matrix.
#pragma once

#include "math/linalg/elementary.h"
#include "math/linalg/tridiagonal.h"

namespace paddle_ops::linalg {

// The matrix, of which the lower triangle is read, becomes q. The values ascend.
//
// For a function f, the result is q f(w) q^H, and the values are in no order. Except for the
// exponential they are the roots of w, which cannot overflow.
struct Eigh : Plain {
  enum { kMatrix, kValues, kResult, kLines, kSlots };
  enum { kOnlyValues, kVectors, kRoot, kInverseRoot, kLogarithm, kExponential };  // form.kind

  // Jacobi's method does several times the arithmetic, but has less to set up.
  static PADDLE_OPS_FLAT constexpr bool rotates(const Form& form) { return form.n <= 3; }

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int n = form.n;
    if (which == kMatrix) return {n, n, Part::lower};
    if (which == kValues) return {1, n};
    if (which == kResult) return {form.kind >= kRoot || rotates(form) ? n : 0, n};
    return {rotates(form) ? form.kind >= kRoot : 3, n};
  }
  static constexpr bool iterates(const Form&) { return true; }
  static constexpr int cost(const Form& form) {
    return form.n * form.n * (form.kind == kOnlyValues ? form.n + 20 : 4 * form.n + 20);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    const int n = form.n;
    const Matrix<W> q = slots[kMatrix], values = slots[kValues];
    const bool keeps_q = form.kind != kOnlyValues;
    mirror_lower(team, q, n);
    const Scale<Real<W>> scale = standardise(team, q, n, n);
    auto has_failed = scale.is_bad;
    if (rotates(form)) {
      team.steps(
          n, [&](int i) { team.share(0, i + 1, [&](int j) { slots[kResult](i, j) = q(i, j); }); });
      team.sync();
      if (keeps_q) set_to_identity(team, q, n);
      team.sync();
      team.share(0, 1, [&](int) {
        diagonalise_by_rotations(team, slots[kResult], values, n, q, keeps_q);
      });
    } else {
      tridiagonalise(team, q, n, values, slots[kLines], keeps_q);
      has_failed |= QlIteration<Team, W>(team, n, values, slots[kLines]).run(q, keeps_q);
    }
    team.sync();
    if (form.kind >= kRoot) {
      has_failed |= find_weights(team, form, slots, scale);
      compose(team, q, slots[kLines], n, into_hermitian(slots[kResult]));
      fill_where(team, has_failed, slots[kResult], n, n, not_a_number<W>());
    } else {
      sort(team, values, n, /*descends=*/false, [&](auto exchange) {
        if (keeps_q) exchange(q, n);
      });
      team.share(0, n, [&](int j) {
        values(0, j) = from_real<W>(scale.undo(real_part(values(0, j))) + 0);
        if (keeps_q) fix_phase(team, q, n, j);
      });
    }
    fill_where(team, has_failed, values, 1, n, not_a_number<W>());
    if (keeps_q) fill_where(team, has_failed, q, n, n, not_a_number<W>());
  }

 private:
  // Writes f of each eigenvalue to the first line. Returns the mask of matrices outside f's domain.
  template <class Team, class W>
  static PADDLE_OPS_FLAT auto find_weights(Team& team, const Form& form, const Matrix<W>* slots,
                                           Scale<Real<W>> scale) {
    using R = Real<W>;
    const int n = form.n, kind = form.kind;
    const Matrix<W> values = slots[kValues];
    R least = real_part(values(0, 0)), most = least;
    team.loop(1, n, [&](int j) {
      const R value = real_part(values(0, j));
      least = value < least ? value : least, most = value > most ? value : most;
    });
    team.sync();
    team.share(0, n, [&](int j) {
      const R given = real_part(values(0, j));
      const R value = kind == kExponential
                          ? scale.undo(given)
                          : scale.undo_in_root(square_root(select(given > R{}, given, R{})));
      values(0, j) = from_real<W>(value);
      slots[kLines](0, j) = from_real<W>(kind == kRoot          ? value
                                         : kind == kInverseRoot ? reciprocal(value)
                                         : kind == kLogarithm   ? 2 * logarithm_of(value)
                                                                : exponential_of(value));
    });
    if (kind == kRoot)
      return least < most * constant<R>(-rounding_below_zero(n) * FloatLimits<R>::epsilon());
    if (kind == kExponential) return scale.undo(most) > constant<R>(kIsSingle<R> ? 88.72 : 709.78);
    return scale.undo_in_root(square_root(select(least > R{}, least, R{}))) <
           constant<R>(FloatLimits<R>::min());
  }

 public:
  // In epsilons of the largest eigenvalue: how far under zero that of a semidefinite matrix may be.
  static PADDLE_OPS_FLAT constexpr int rounding_below_zero(int n) { return 4 * (n + 1); }
};

}  // namespace paddle_ops::linalg
