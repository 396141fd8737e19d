// Eigenvalues by reduction to a real tridiagonal matrix, and the implicit QL iteration on that.
// The matrix must be standardised; see spectrum.h.
#pragma once

#include "math/linalg/householder.h"
#include "math/linalg/jacobi.h"

namespace paddle_ops::linalg {

// The Hermitian a becomes q t q^H. `d` gets t's diagonal, and the first of the three rows of
// `lines` the entries beside it. If `keeps_q`, a is replaced with q.
template <class Team, class W>
PADDLE_OPS_FLAT void tridiagonalise(Team& team, Matrix<W> a, int n, Matrix<W> d, Matrix<W> lines,
                                    bool keeps_q) {
  const Matrix<W> below = a.from_row(1), weights = lines.from_row(1), x = lines.from_row(2);
  team.steps(n - 1, [&](int j) {
    const Range rest{j + 1, n};
    W weight = make_reflection(team, below, j, n - 1);
    team.share(0, 1, [&](int) {
      d(0, j) = a(j, j), lines(0, j) = a(j + 1, j), weights(0, j) = weight;
      a(j + 1, j) = constant<W>(1);
    });
    team.sync();
    // With v in column j, the rest of a loses v w^H + w v^H, where w = x + along v.
    for_each_sum(
        team, rest, rest, [](int) { return W{}; }, [&](int l) { return a(l, j); }, a,
        [&](int i, W sum) { x(0, i) = weight * sum; });
    team.sync();
    W sum{};
    team.loop(j + 1, n, [&](int i) { sum = Team::multiply_add(conjugate(x(0, i)), a(i, j), sum); });
    W along = scaled(weight * sum, constant<Real<W>>(-0.5));
    team.sync();
    team.share(j + 1, n, [&](int i) { x(0, i) = Team::multiply_add(along, a(i, j), x(0, i)); });
    team.sync();
    team.share(j + 1, n, [&](int i) {
      W v = -a(i, j), w = -x(0, i);
      team.runs(j + 1, n, [&](int l, auto run) {
        constexpr int count = decltype(run)::value;
        W found[count];
        unroll<count>([&](int r) {
          found[r] = Team::multiply_add(v, conjugate(x(0, l + r)), a(i, l + r));
          found[r] = Team::multiply_add(w, conjugate(a(l + r, j)), found[r]);
        });
        unroll<count>([&](int r) { a(i, l + r) = found[r]; });
      });
    });
    team.sync();
  });
  put(team, d(0, n - 1), a(n - 1, n - 1));
  team.sync();
  if (!keeps_q) return;
  // Column c of q takes the place of reflection c, which has already been applied.
  team.loop(0, n, [&](int back) {
    const int c = n - 1 - back;
    team.share(c, n, [&](int i) { a(c, i) = a(i, c) = constant<W>(i == c); });
    team.sync();
    if (c) reflect(team, below, weights(0, c - 1), c - 1, n - 1, below, {c, n});
  });
}

// The QL iteration on a real tridiagonal matrix with diagonal d and neighbours e.
template <class Team, class W>
class QlIteration {
  using R = Real<W>;
  // Convergence is cubic, and takes about two steps for each eigenvalue.
  static constexpr int kMostSteps = 60;

 public:
  // For the results of tridiagonalise(). That leaves a graded matrix's small entries at the end,
  // where the iteration should start, so everything is seen in a mirror.
  PADDLE_OPS_FLAT QlIteration(Team& team, int n, Matrix<W> d, Matrix<W> lines)
      : team_(team),
        n_(n),
        d_(d.mirrored(n)),
        e_(lines.mirrored(n - 1)),
        turns_(lines.from_row(1)) {}

  // d becomes the eigenvalues, and q's columns follow. Returns the mask of failures.
  PADDLE_OPS_FLAT auto run(Matrix<W> q, bool keeps_q) {
    auto has_failed = R{} < R{};
    team_.loop(0, n_ - 1, [&](int first) {
      for (int step = 0;; ++step) {
        const auto is_active = is_coupled(first);
        if (!team_.anyone(is_active)) break;
        if (step == kMostSteps) {
          has_failed |= is_active;
          break;
        }
        team_.sync();
        team_.share(0, 1, [&](int) { chase(first, is_active, keeps_q); });
        team_.sync();
        if (keeps_q) follow(q.mirrored(n_), first);
      }
    });
    return has_failed;
  }

 private:
  PADDLE_OPS_FLAT R d(int i) const { return real_part(d_(0, i)); }
  PADDLE_OPS_FLAT R e(int i) const { return real_part(e_(0, i)); }

  PADDLE_OPS_FLAT auto is_coupled(int i) const {
    return magnitude(e(i)) > Team::multiply_add(magnitude(d(i)) + magnitude(d(i + 1)),
                                                constant<R>(FloatLimits<R>::epsilon() / 4),
                                                constant<R>(kNegligible<R>));
  }

  // One step with Wilkinson's shift, from the last row up to `first`. Lanes split at different
  // rows, so the bulge does not stop at a split, but starts again above it.
  template <class Mask>
  PADDLE_OPS_FLAT void chase(int first, Mask is_active, bool keeps_turns) {
    const R one = constant<R>(1), least = constant<R>(FloatLimits<R>::min() * 16);
    const R half = (d(first + 1) - d(first)) * constant<R>(0.5), size = e(first) * e(first);
    const R radius = Team::root(Team::multiply_add(half, half, size));
    const R shift = d(first) - size / (half + select(half < R{}, -radius, radius));
    R c = one, s = one, lost{}, g = d(n_ - 1) - shift;
    auto has_bulge = R{} < R{};
    team_.loop(first, n_ - 1, [&](int back) {
      const int i = n_ - 2 - (back - first);
      const auto moves = is_active & is_coupled(i);
      const R f = s * e(i), b = c * e(i), squares = Team::multiply_add(g, g, f * f);
      const R inverse = Team::inverse_root(squares);
      const auto turns = moves & (squares > least);
      if (i < n_ - 2)
        e_(0, i + 1) =
            from_real<W>(select(has_bulge, select(turns, squares * inverse, g), e(i + 1)));
      c = select(turns, g * inverse, one), s = select(turns, f * inverse, R{});
      const R below = d(i + 1) - lost, r = Team::multiply_add(d(i) - below, s, c * (b + b));
      lost = s * r;
      d_(0, i + 1) = from_real<W>(below + lost);
      g = select(moves, Team::multiply_add(c, r, -b), d(i) - shift);
      if (keeps_turns) {
        R cosine = c, sine = s;
        polish<Team>(cosine, sine);
        turns_(0, i) = from_real<W>(cosine), turns_(1, i) = from_real<W>(sine);
      }
      s = select(moves, s, one), has_bulge = moves;
    });
    d_(0, first) = from_real<W>(d(first) - lost);
    e_(0, first) = from_real<W>(select(is_active, g, e(first)));
  }

  // Applies the last step's rotations to each row of q.
  PADDLE_OPS_FLAT void follow(Matrix<W> q, int first) {
    team_.share_runs(0, n_, [&](int row, auto run) {
      constexpr int count = decltype(run)::value;
      W carried[count];
      unroll<count>([&](int r) { carried[r] = q(row + r, n_ - 1); });
      team_.loop(first, n_ - 1, [&](int back) {
        const int i = n_ - 2 - (back - first);
        const R c = real_part(turns_(0, i)), s = real_part(turns_(1, i));
        unroll<count>([&](int r) {
          W x = q(row + r, i);
          q(row + r, i + 1) = add_scaled<Team>(scaled(x, s), carried[r], c);
          carried[r] = add_scaled<Team>(scaled(x, c), carried[r], -s);
        });
      });
      unroll<count>([&](int r) { q(row + r, first) = carried[r]; });
    });
  }

  Team& team_;
  int n_;
  Matrix<W> d_, e_, turns_;
};

}  // namespace paddle_ops::linalg
