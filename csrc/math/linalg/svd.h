// The singular value decomposition a = u diag(s) v^H by one-sided Jacobi, and what is made from it.
#pragma once

#include "math/linalg/jacobi.h"

namespace paddle_ops::linalg {

// The matrix, which is square or tall, becomes u. The slot of v holds its transpose. If form.extra
// is set, the matrix is Hermitian, and its lower triangle is read.
//
//   form.kind        kFirst               kSecond
//   kPseudoinverse   the pseudoinverse    an input: the part of s(0) up to which a value is dropped
//   kPolar           u v^H                v diag(s) v^H
//   kRotation        the same, with the last value's sign chosen so that det(u v^H) = 1
struct Svd : Plain {
  enum { kMatrix, kValues, kV, kFirst, kSecond, kSlots };
  enum { kOnlyValues, kVectors, kPseudoinverse, kPolar, kRotation };  // form.kind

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
        return kind == kPseudoinverse ? Slot{n, m} : Slot{kind >= kPolar ? m : 0, n};
      default:
        return kind == kPseudoinverse ? Slot{1, 1, Part::whole, true}
                                      : Slot{kind >= kPolar ? n : 0, n};
    }
  }
  static constexpr bool iterates(const Form&) { return true; }
  static constexpr int busy_members(const Form& form) { return form.n / 2; }
  static constexpr int cost(const Form& form) {
    return 4 * form.n * form.n * (form.m + (form.kind == kOnlyValues ? 0 : form.n) + 4);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    const int m = form.m, n = form.n, kind = form.kind;
    const Matrix<W> u = slots[kMatrix], values = slots[kValues], v = slots[kV].transposed();
    const bool keeps_vectors = kind != kOnlyValues;
    if (form.extra) mirror_lower(team, u, n);
    const Scale<Real<W>> scale = standardise(team, u, m, n);
    team.steps(n, [&](int i) {
      if (keeps_vectors) team.share(0, n, [&](int j) { v(i, j) = constant<W>(i == j); });
    });
    team.sync();
    orthogonalise_by_rotations(team, u, m, n, v, keeps_vectors);
    team.share(0, n, [&](int j) {
      values(0, j) = from_real<W>(measure(team, u, m, j, /*normalises=*/keeps_vectors));
    });
    sort(team, values, n, /*descends=*/true, [&](auto exchange) {
      if (keeps_vectors) exchange(u, m), exchange(v, n);
    });
    if (keeps_vectors) team.share(0, 1, [&](int) { complete(team, u, values, m, n); });
    team.sync();
    if (kind == kVectors)
      team.share(0, n, [&](int j) { turn_column(team, u, m, j, fix_phase(team, v, n, j)); });
    if (kind == kPseudoinverse) return invert(team, form, slots, scale);
    if (kind >= kPolar) find_polar(team, form, slots, scale);
    team.share(0, n, [&](int j) { values(0, j) = scale.undo(values(0, j)); });
    const auto spoil = [&](int which) {
      const Slot shape = slot(form, which);
      fill_where(team, scale.is_bad, slots[which], shape.rows, shape.columns, not_a_number<W>());
    };
    spoil(kValues), spoil(kV), spoil(kFirst), spoil(kSecond);
    if (kind == kVectors) spoil(kMatrix);
  }

 private:
  template <class Team, class W>
  static PADDLE_OPS_FLAT Real<W> squared_length(Team& team, Matrix<W> a, int m, int j) {
    using R = Real<W>;
    return sum_over_rows<R>(team, m, [&](R& sum, int i) { sum = add_square<Team>(sum, a(i, j)); });
  }
  template <class Team, class W>
  static PADDLE_OPS_FLAT void stretch(Team& team, Matrix<W> a, int m, int j, Real<W> factor) {
    team.loop(0, m, [&](int i) { a(i, j) = scaled(a(i, j), factor); });
  }

  // The length of column j, however short.
  template <class Team, class W>
  static PADDLE_OPS_FLAT Real<W> measure(Team& team, Matrix<W> a, int m, int j, bool normalises) {
    using R = Real<W>;
    R squares = squared_length(team, a, m, j), unit = constant<R>(1);
    const auto is_short = squares < constant<R>(kIsSingle<R> ? 0x1p-80 : 0x1p-800);
    if (team.any(is_short)) {
      unit = select(is_short, constant<R>(kIsSingle<R> ? 0x1p-100 : 0x1p-800), unit);
      stretch(team, a, m, j, normaliser(unit));
      squares = squared_length(team, a, m, j);
    }
    const R length = square_root(squares);
    if (normalises) stretch(team, a, m, j, select(length > R{}, reciprocal(length), R{}));
    return length * unit;
  }

  // Makes each null column orthogonal to those before it. If little of it is left, the axis that
  // those cover least takes its place.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void complete(Team& team, Matrix<W> u, Matrix<W> values, int m, int n) {
    using R = Real<W>;
    using Index = BitsOf<R>;
    team.loop(0, n, [&](int j) {
      const auto is_null = real_part(values(0, j)) < constant<R>(2 * kNull<R>);
      if (!team.any(is_null)) return;
      for (int pass = 0; pass < 3; ++pass) {
        team.loop(0, j, [&](int l) {
          W along = sum_over_rows<W>(team, m, [&](W& sum, int i) {
            sum = Team::multiply_add(conjugate(u(i, l)), u(i, j), sum);
          });
          along = select(is_null, -along, W{});
          team.loop(0, m, [&](int i) { u(i, j) = Team::multiply_add(along, u(i, l), u(i, j)); });
        });
        if (pass) continue;
        const auto is_lost = is_null & (squared_length(team, u, m, j) < constant<R>(0.25));
        R least = constant<R>(2);
        Index axis{};
        team.loop(0, m, [&](int i) {
          const R covered = squared_length(team, u.transposed(), j, i);
          axis = select(covered < least, Index{} + i, axis);
          least = covered < least ? covered : least;
        });
        team.loop(0, m, [&](int i) {
          u(i, j) = select(is_lost, select(axis == i, constant<W>(1), W{}), u(i, j));
        });
      }
      const R inverse = reciprocal(square_root(squared_length(team, u, m, j)));
      stretch(team, u, m, j, select(is_null, inverse, constant<R>(1)));
    });
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void invert(Team& team, const Form& form, const Matrix<W>* slots,
                                     Scale<Real<W>> scale) {
    using R = Real<W>;
    const int m = form.m, n = form.n;
    const Matrix<W> values = slots[kValues], v = slots[kV].transposed(), out = slots[kFirst];
    const R cutoff = real_part(slots[kSecond](0, 0)) * real_part(values(0, 0));
    team.share(0, n, [&](int j) {
      const R value = real_part(values(0, j));
      stretch(team, v, n, j, select((value > cutoff) & (value > R{}), reciprocal(value), R{}));
    });
    multiply(
        team, m, n, n, Part::whole, [&](int i, int l) { return conjugate(slots[kMatrix](i, l)); },
        slots[kV], [&](int i, int j, W entry) { out(j, i) = scale.apply(entry); });
    fill_where(team, scale.is_bad | (cutoff != cutoff), out, n, m, not_a_number<W>());
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void find_polar(Team& team, const Form& form, const Matrix<W>* slots,
                                         Scale<Real<W>> scale) {
    const int m = form.m, n = form.n;
    const Matrix<W> u = slots[kMatrix], values = slots[kValues], v = slots[kV].transposed();
    const Matrix<W> r = slots[kFirst], s = slots[kSecond];
    multiply(team, m, n, n, Part::whole, u, adjoint_of(v), into(r));
    if constexpr (!kIsComplex<W>) {
      if (form.kind == kRotation) {
        for_each_entry(team, n, n, [&](int i, int j) { s(i, j) = r(i, j); });
        const auto reflects = is_reflection(team, s, n);
        team.share(0, 1, [&](int) {
          values(0, n - 1) *= select(reflects, constant<W>(-1), constant<W>(1));
        });
        for_each_entry(team, n, n, [&](int i, int j) {
          r(i, j) =
              select(reflects, Team::multiply_add(-2 * u(i, n - 1), v(j, n - 1), r(i, j)), r(i, j));
        });
      }
    }
    compose(team, v, values, n,
            [&](int i, int j, W entry) { into_hermitian(s)(i, j, scale.undo(entry)); });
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
