// From the orthogonal columns that Jacobi's method leaves, to their lengths and an orthonormal
// basis.
#pragma once

#include "math/linalg/jacobi.h"

namespace paddle_ops::linalg {

template <class Team, class W>
PADDLE_OPS_FLAT Real<W> squared_length(Team& team, Matrix<W> a, int m, int j) {
  using R = Real<W>;
  R squares[1] = {};
  add_up_rows(team, {0, m}, squares,
              [&](R* sum, int i) { *sum = add_square<Team>(*sum, a(i, j)); });
  return *squares;
}

template <class Team, class W>
PADDLE_OPS_FLAT void stretch(Team& team, Matrix<W> a, int m, int j, Real<W> factor) {
  team.loop(0, m, [&](int i) { a(i, j) = scaled(a(i, j), factor); });
}

// The length of column j, however short.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> measure(Team& team, Matrix<W> a, int m, int j, bool normalises) {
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
PADDLE_OPS_FLAT void complete(Team& team, Matrix<W> u, Matrix<W> values, int m, int n) {
  using R = Real<W>;
  using Index = BitsOf<R>;
  team.loop(0, n, [&](int j) {
    const auto is_null = real_part(values(0, j)) < constant<R>(2 * kNull<R>);
    if (!team.any(is_null)) return;
    for (int pass = 0; pass < 3; ++pass) {
      team.loop(0, j, [&](int l) {
        W inner[1] = {};
        add_up_rows(team, {0, m}, inner, [&](W* sum, int i) {
          *sum = Team::multiply_add(conjugate(u(i, l)), u(i, j), *sum);
        });
        W along = select(is_null, -*inner, W{});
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

}  // namespace paddle_ops::linalg
