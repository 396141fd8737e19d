// Solving a triangular system in place.
#pragma once

#include "math/linalg/ranges.h"

namespace paddle_ops::linalg {

// One triangle of a square matrix. The other is never read, and nor is a unit diagonal.
template <class W>
struct Triangle {
  Matrix<W> entries;
  bool is_upper, has_unit_diagonal = false, is_conjugated = false;

  PADDLE_OPS_FLAT Triangle adjoint() const {
    return {entries.transposed(), !is_upper, has_unit_diagonal, !is_conjugated};
  }
};

// b = inverse(t) b, for b with n rows and k columns. A member gets whole columns.
template <class Team, class W>
PADDLE_OPS_FLAT void substitute(Team& team, Triangle<W> t, Matrix<W> b, int n, int k) {
  // With its unknowns in the opposite order, an upper system is a lower one.
  if (t.is_upper) t.entries = t.entries.upside_down(n).mirrored(n), b = b.upside_down(n);
  const auto lower = [&](int i, int j) { return conjugate_if(t.is_conjugated, t.entries(i, j)); };
  team.share(0, k, [&](int c) {
    team.runs(0, n, [&](int i, auto run) {
      constexpr int count = decltype(run)::value;
      W x[count];
      unroll<count>([&](int r) { x[r] = b(i + r, c); });
      team.loop(0, i, [&](int j) {
        W known = -b(j, c);
        unroll<count>([&](int r) { x[r] = Team::multiply_add(lower(i + r, j), known, x[r]); });
      });
      unroll<count>([&](auto place) {
        constexpr int j = decltype(place)::value;
        unroll<j>([&](int l) { x[j] = Team::multiply_add(lower(i + j, i + l), -x[l], x[j]); });
        if (!t.has_unit_diagonal) x[j] = Division<Team, W>(lower(i + j, i + j))(x[j]);
        b(i + j, c) = x[j];
      });
    });
  });
}

}  // namespace paddle_ops::linalg
