// Householder reflections, with LAPACK's signs.
#pragma once

#include "math/linalg/ranges.h"

namespace paddle_ops::linalg {

// Finds the reflection I - weight v v^H whose adjoint clears column j below the diagonal. v has a
// 1 in row j, and its later entries take the place of those that are cleared.
template <class Team, class W>
PADDLE_OPS_FLAT W make_reflection(Team& team, Matrix<W> a, int j, int m) {
  using R = Real<W>;
  W given = a(j, j);
  R rest{};
  if constexpr (kIsComplex<W>) rest = magnitude(given.im);
  team.loop(j + 1, m, [&](int i) { rest += magnitude(a(i, j)); });
  const R scale = normaliser(rest + magnitude(real_part(given)));
  R squares[1] = {};
  add_up_rows(team, {j, m}, squares,
              [&](R* sum, int i) { *sum = add_square<Team>(*sum, scaled(a(i, j), scale)); });
  W head = scaled(given, scale);
  const R norm = square_root(*squares);
  const R image = select(real_part(given) < R{}, norm, -norm);
  W gap = head - from_real<W>(image);
  const auto is_clear = rest == R{};
  W inverse = select(is_clear, W{}, reciprocal(gap));
  team.sync();
  team.share(j + 1, m, [&](int i) { a(i, j) = scaled(a(i, j), scale) * inverse; });
  put(team, a(j, j), select(is_clear, given, from_real<W>(image * reciprocal(scale))));
  team.sync();
  const Division<Team, R> by_image(-image);
  if constexpr (kIsComplex<W>) {
    return select(is_clear, W{}, W{by_image(gap.re), by_image(gap.im)});
  } else {
    return select(is_clear, W{}, by_image(gap));
  }
}

// Applies reflection j, whose vector is in v, to some columns of x.
template <class Team, class W>
PADDLE_OPS_FLAT void reflect(Team& team, Matrix<W> v, W weight, int j, int m, Matrix<W> x,
                             Range columns) {
  team.share_runs(columns.first, columns.last, [&](int c, auto run) {
    constexpr int count = decltype(run)::value;
    W along[count];
    unroll<count>([&](int r) { along[r] = x(j, c + r); });
    add_up_rows(team, {j + 1, m}, along, [&](W* sums, int i) {
      W entry = conjugate(v(i, j));
      unroll<count>([&](int r) { sums[r] = Team::multiply_add(entry, x(i, c + r), sums[r]); });
    });
    unroll<count>([&](int r) {
      along[r] = -(weight * along[r]);
      x(j, c + r) = x(j, c + r) + along[r];
    });
    if constexpr (Team::kIsAlone) {
      team.loop(j + 1, m, [&](int i) {
        W entry = v(i, j);
        unroll<count>(
            [&](int r) { x(i, c + r) = Team::multiply_add(entry, along[r], x(i, c + r)); });
      });
    } else {
      // A load from shared memory waits for the stores before it, so a few rows are loaded first.
      team.runs(j + 1, m, [&](int i, auto some) {
        constexpr int rows = decltype(some)::value;
        W found[rows];
        unroll<rows>(
            [&](int r) { found[r] = Team::multiply_add(v(i + r, j), along[0], x(i + r, c)); });
        unroll<rows>([&](int r) { x(i + r, c) = found[r]; });
      });
      static_assert(count == 1);
    }
  });
  team.sync();
}

// Leaves r in a's upper triangle, the reflections' vectors below it, and their weights in one row.
template <class Team, class W>
PADDLE_OPS_FLAT void triangularise(Team& team, Matrix<W> a, int m, int n, Matrix<W> weights) {
  team.steps(std::min(m, n), [&](int j) {
    W weight = make_reflection(team, a, j, m);
    put(team, weights(0, j), weight);
    reflect(team, a, conjugate(weight), j, m, a, {j + 1, n});
  });
}

}  // namespace paddle_ops::linalg
