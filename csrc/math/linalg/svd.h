// The singular value decomposition a = u diag(s) v^H by one-sided Jacobi, and what is made from it.
#pragma once

#include "math/linalg/columns.h"
#include "math/linalg/householder.h"

namespace paddle_ops::linalg {

// The matrix is square or tall. If form.extra is set, it is Hermitian, and its lower triangle is
// read. The slot of v holds its transpose.
//
//   form.kind        kFirst                    kSecond
//   kVectors         u, if slot_of_u says so
//   kPseudoinverse   the conjugate of that     an input: the part of s(0) up to which s is dropped
//   kPolar           u v^H                     v diag(s) v^H
//   kRotation        the same, with the last value's sign chosen so that det(u v^H) = 1
struct Svd : Plain {
  enum { kMatrix, kValues, kV, kFirst, kSecond, kTriangle, kWeights, kSlots };
  enum { kOnlyValues, kVectors, kPseudoinverse, kPolar, kRotation };  // form.kind

  // Whether the matrix becomes q r, and r is decomposed in its place. A few columns need so few
  // rotations that this would gain nothing.
  static PADDLE_OPS_FLAT constexpr bool reduces(const Form& form) {
    return form.n > 4 && 2 * form.m >= 3 * form.n;
  }
  static constexpr int slot_of_u(const Form& form) { return reduces(form) ? kFirst : kMatrix; }

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int m = form.m, n = form.n, kind = form.kind;
    switch (which) {
      case kMatrix:
        return {m, n};
      case kValues:
        return {1, n};
      case kV:
        return {kind == kOnlyValues ? 0 : n, n};
      case kFirst:
        if (kind == kPseudoinverse) return {n, m};
        return {kind >= kPolar || (kind == kVectors && reduces(form)) ? m : 0, n};
      case kSecond:
        if (kind == kPseudoinverse) return {1, 1, Part::whole, true};
        return {kind >= kPolar ? n : 0, n};
      case kTriangle:
        return {reduces(form) ? n : 0, n};
      default:
        return {reduces(form), n};
    }
  }
  static constexpr bool iterates(const Form&) { return true; }
  static constexpr int busy_members(const Form& form) {
    return reduces(form) ? form.n : form.n / 2;
  }
  static constexpr int cost(const Form& form) {
    return 4 * form.n * form.n * (form.m + (form.kind == kOnlyValues ? 0 : form.n) + 4);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    const int m = form.m, n = form.n, kind = form.kind;
    const Matrix<W> a = slots[kMatrix], values = slots[kValues];
    const Matrix<W> first = kind == kPseudoinverse ? slots[kFirst].transposed() : slots[kFirst];
    const Factors<W> f{reduces(form) ? slots[kTriangle] : a, values, slots[kV].transposed(),
                       reduces(form) ? n : m, n};
    if (form.extra) mirror_lower(team, a, n);
    Scale<Real<W>> scale = standardise(team, a, m, n);
    if (reduces(form)) {
      triangularise(team, a, m, n, slots[kWeights]);
      for_each_entry(team, n, n, [&](int i, int j) { f.u(i, j) = j < i ? W{} : a(i, j); });
    }
    decompose(team, f, kind != kOnlyValues);
    if (kind == kVectors)
      team.share(0, n, [&](int j) { turn_column(team, f.u, f.m, j, fix_phase(team, f.v, n, j)); });
    if (kind == kPseudoinverse)
      scale.is_bad |= invert_values(team, f, real_part(slots[kSecond](0, 0)));
    if (kind >= kPseudoinverse)
      multiply(team, f.m, n, n, Part::whole, f.u, adjoint_of(f.v), into(first));
    if (kind == kRotation) remove_reflection(team, f, first, /*scratch=*/slots[kSecond]);
    if (kind >= kPolar)
      compose(team, f.v, values, n, [&](int i, int j, W entry) {
        into_hermitian(slots[kSecond])(i, j, scale.undo(entry));
      });
    if (reduces(form) && kind != kOnlyValues) {
      team.sync();
      for_each_entry(team, m, n, [&](int i, int j) {
        if (i >= n || kind == kVectors) first(i, j) = i < n ? f.u(i, j) : W{};
      });
      team.sync();
      team.loop(0, n, [&](int back) {
        reflect(team, a, slots[kWeights](0, n - 1 - back), n - 1 - back, m, first, {0, n});
      });
    }
    if (kind == kPseudoinverse)
      for_each_entry(team, m, n, [&](int i, int j) { first(i, j) = scale.apply(first(i, j)); });
    team.share(0, n, [&](int j) { values(0, j) = scale.undo(values(0, j)); });
    const auto spoil = [&](int which) {
      const Slot shape = slot(form, which);
      fill_where(team, scale.is_bad, slots[which], shape.rows, shape.columns, not_a_number<W>());
    };
    spoil(kValues), spoil(kV), spoil(kFirst);
    if (kind == kVectors) spoil(kMatrix);
    if (kind >= kPolar) spoil(kSecond);
  }

 private:
  template <class W>
  struct Factors {
    Matrix<W> u, values, v;
    int m, n;
  };

  // u starts as the matrix.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void decompose(Team& team, const Factors<W>& f, bool keeps_vectors) {
    team.steps(f.n, [&](int i) {
      if (keeps_vectors) team.share(0, f.n, [&](int j) { f.v(i, j) = constant<W>(i == j); });
    });
    team.sync();
    orthogonalise_by_rotations(team, f.u, f.m, f.n, f.v, keeps_vectors);
    team.share(0, f.n, [&](int j) {
      f.values(0, j) = from_real<W>(measure(team, f.u, f.m, j, /*normalises=*/keeps_vectors));
    });
    sort(team, f.values, f.n, /*descends=*/true, [&](auto exchange) {
      if (keeps_vectors) exchange(f.u, f.m), exchange(f.v, f.n);
    });
    if (keeps_vectors) team.share(0, 1, [&](int) { complete(team, f.u, f.values, f.m, f.n); });
    team.sync();
  }

  // Divides v's columns by the values that are kept, and clears the others. Returns where `part`
  // is NaN.
  template <class Team, class W>
  static PADDLE_OPS_FLAT auto invert_values(Team& team, const Factors<W>& f, Real<W> part) {
    using R = Real<W>;
    const R cutoff = part * real_part(f.values(0, 0));
    team.share(0, f.n, [&](int j) {
      const R value = real_part(f.values(0, j));
      stretch(team, f.v, f.n, j, select((value > cutoff) & (value > R{}), reciprocal(value), R{}));
    });
    return part != part;
  }

  // Where r = u v^T reflects, reverses its part along the last singular vectors.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void remove_reflection(Team& team, const Factors<W>& f, Matrix<W> r,
                                                Matrix<W> scratch) {
    if constexpr (!kIsComplex<W>) {
      const int n = f.n;
      for_each_entry(team, n, n, [&](int i, int j) { scratch(i, j) = r(i, j); });
      const auto reflects = is_reflection(team, scratch, n);
      team.share(0, 1, [&](int) {
        f.values(0, n - 1) *= select(reflects, constant<W>(-1), constant<W>(1));
      });
      for_each_entry(team, n, n, [&](int i, int j) {
        r(i, j) = select(reflects, Team::multiply_add(-2 * f.u(i, n - 1), f.v(j, n - 1), r(i, j)),
                         r(i, j));
      });
    }
  }

  // Whether an orthogonal matrix, which is destroyed, has a determinant of -1. Adding its sign to
  // each pivot leaves a smaller orthogonal matrix, so no row need be exchanged.
  template <class Team, class R>
  static PADDLE_OPS_FLAT auto is_reflection(Team& team, Matrix<R> a, int n) {
    auto is_negative = R{} < R{};
    team.loop(0, n, [&](int k) {
      team.sync();
      const R pivot = a(k, k);
      const R inverse = -1 / (pivot + select(pivot < R{}, constant<R>(-1), constant<R>(1)));
      is_negative ^= pivot < R{};
      team.share(k + 1, n, [&](int i) {
        const R factor = a(i, k) * inverse;
        team.loop(k + 1, n, [&](int j) { a(i, j) = Team::multiply_add(factor, a(k, j), a(i, j)); });
      });
    });
    team.sync();
    return is_negative;
  }
};

}  // namespace paddle_ops::linalg
