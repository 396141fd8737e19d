// Jacobi's method: plane rotations that make a Hermitian matrix diagonal, or the columns of any
// matrix orthogonal. The matrix must be standardised; see spectrum.h.
#pragma once

#include "math/linalg/spectrum.h"

namespace paddle_ops::linalg {

// Convergence is quadratic, and takes about 4 sweeps at n = 3 and 12 at n = 64.
constexpr int kMostSweeps = 40;

// One step of Newton's method towards c^2 + |s|^2 = 1, so that errors of length do not pile up.
template <class Team, class W>
PADDLE_OPS_FLAT void polish(Real<W>& c, W& s) {
  using R = Real<W>;
  const R error =
      add_square<Team>(Team::multiply_add(c, c, constant<R>(-1)), s) * constant<R>(-0.5);
  c = Team::multiply_add(c, error, c), s = add_scaled<Team>(s, s, error);
}

// Makes [[first, off], [conj(off), second]] diagonal, by the smaller angle. Its diagonal becomes
// first - shift and second + shift. A lane outside `turns` gets exactly the identity.
template <class Team, class W>
struct Rotation {
  using R = Real<W>;
  R c, shift;
  W s;

  Rotation() = default;
  template <class Mask>
  PADDLE_OPS_FLAT Rotation(R first, R second, W off, Mask turns) {
    const R half = (second - first) * constant<R>(0.5), size = square<Team>(off);
    const R radius = Team::root(Team::multiply_add(half, half, size)),
            side = magnitude(half) + radius;
    const R inverse = Team::inverse_root(Team::multiply_add(side, side, size));
    const R with_sign = select(half < R{}, -inverse, inverse);
    c = side * inverse, s = scaled(off, with_sign);
    polish<Team>(c, s);
    c = select(turns, c, constant<R>(1)), s = select(turns, s, W{});
    shift = select(turns, size * with_sign * (2 * radius * inverse), R{});
  }

  PADDLE_OPS_FLAT void apply(W& x, W& y) const {
    W turned = add_scaled<Team>(-conjugate(s) * y, x, c);
    y = add_scaled<Team>(s * x, y, c), x = turned;
  }

  // A GPU's load from shared memory waits for the stores before it, so a few rows are loaded first.
  PADDLE_OPS_FLAT void apply(Team& team, Matrix<W> a, int rows, int p, int q) const {
    team.runs(0, rows, [&](int i, auto run) {
      constexpr int count = decltype(run)::value;
      W x[count], y[count];
      unroll<count>([&](int r) { x[r] = a(i + r, p), y[r] = a(i + r, q), apply(x[r], y[r]); });
      unroll<count>([&](int r) { a(i + r, p) = x[r], a(i + r, q) = y[r]; });
    });
  }
};

// In rounds_for(n) rounds of n / 2 pairs, each two of n columns meet once. The pairs of a round are
// disjoint, so they can be turned side by side.
struct Pair {
  int p, q;  // p < q
};
PADDLE_OPS_INLINE constexpr int rounds_for(int n) { return (n - 1) | 1; }
PADDLE_OPS_INLINE constexpr Pair pair_in(int n, int round, int place) {
  const int ring = rounds_for(n), distance = place + n % 2;
  const int ahead = round + distance, behind = round - distance;
  const int p = ahead < ring ? ahead : ahead - ring;
  const int q = distance == 0 ? ring : behind < 0 ? behind + ring : behind;
  return p < q ? Pair{p, q} : Pair{q, p};
}

// The Hermitian a, of which the lower triangle is used, becomes q diag(values) q^H. q must start as
// the identity, if it is kept. One member does all of it.
template <class Team, class W>
PADDLE_OPS_FLAT void diagonalise_by_rotations(Team& team, Matrix<W> a, Matrix<W> values, int n,
                                              Matrix<W> q, bool keeps_q) {
  using R = Real<W>;
  constexpr double tolerance = FloatLimits<R>::epsilon() / 2;
  const auto value = [&](int i) { return real_part(values(0, i)); };
  const auto needs_turn = [&](int i, int j) {
    return square<Team>(a(j, i)) > Team::multiply_add(magnitude(value(i) * value(j)),
                                                      constant<R>(tolerance * tolerance),
                                                      constant<R>(kNegligible<R> * kNegligible<R>));
  };
  const auto read = [&](int i, int j) { return i > j ? a(i, j) : conjugate(a(j, i)); };
  const auto write = [&](int i, int j, W entry) {
    (i > j ? a(i, j) : a(j, i)) = i > j ? entry : conjugate(entry);
  };
  const auto turn = [&](Pair pair) {
    const int i = pair.p, j = pair.q;
    const auto turns = needs_turn(i, j);
    Rotation<Team, W> rotation(value(i), value(j), read(i, j), turns);
    values(0, i) = from_real<W>(value(i) - rotation.shift);
    values(0, j) = from_real<W>(value(j) + rotation.shift);
    a(j, i) = select(turns, W{}, a(j, i));
    team.loop(0, n, [&](int k) {
      if (k == i || k == j) return;
      W x = read(k, i), y = read(k, j);
      rotation.apply(x, y);
      write(k, i, x), write(k, j, y);
    });
    if (keeps_q) rotation.apply(team, q, n, i, j);
  };
  team.loop(0, n, [&](int i) { values(0, i) = a(i, i); });
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    auto goes_on = R{} < R{};
    team.loop(1, n, [&](int j) { team.loop(0, j, [&](int i) { goes_on |= needs_turn(i, j); }); });
    if (!team.any(goes_on)) break;
    team.loop(0, rounds_for(n), [&](int round) {
      team.loop(0, n / 2, [&](int place) { turn(pair_in(n, round, place)); });
    });
  }
}

// The inner products of two columns.
template <class W>
struct Gram {
  Real<W> first, second;
  W off;

  PADDLE_OPS_FLAT Gram operator+(Gram other) const {
    return {first + other.first, second + other.second, off + other.off};
  }
  PADDLE_OPS_FLAT Gram operator-(Gram other) const {
    return {first - other.first, second - other.second, off - other.off};
  }
};

// A column of a standardised matrix that is shorter than this has no direction that matters.
template <class R>
constexpr double kNull = kStandard<R> * (kIsSingle<R> ? 0x1p-39 : 0x1p-100);

// Turns the n columns of a until they are orthogonal or null, and those of v with them.
template <class Team, class W>
PADDLE_OPS_FLAT void orthogonalise_by_rotations(Team& team, Matrix<W> a, int m, int n, Matrix<W> v,
                                                bool keeps_v) {
  using R = Real<W>;
  constexpr double epsilon = FloatLimits<R>::epsilon();
  // For squared cosines. The first allows for the rounding of the inner product.
  const R tolerance = constant<R>(epsilon * epsilon * (2 + std::min(m, 32) / 8));
  const R small = constant<R>(epsilon / 4);
  // A column that lies in the span of the others only shrinks, by a factor of epsilon each sweep.
  const R null = constant<R>(kNull<R> * kNull<R>);
  auto is_active = R{} == R{};
  for (int sweep = 0; sweep < kMostSweeps && team.anyone(is_active); ++sweep) {
    auto goes_on = R{} < R{};
    // A few pairs go side by side, since each alone would wait for its sums and its roots.
    const auto turn = [&](int round, int place, auto run) {
      constexpr int count = decltype(run)::value;
      Pair pairs[count];
      unroll<count>([&](int r) { pairs[r] = pair_in(n, round, place + r); });
      Gram<W> grams[count] = {};
      add_up_rows(team, {0, m}, grams, [&](Gram<W>* sums, int i) {
        unroll<count>([&](int r) {
          W x = a(i, pairs[r].p), y = a(i, pairs[r].q);
          sums[r].first = add_square<Team>(sums[r].first, x);
          sums[r].second = add_square<Team>(sums[r].second, y);
          sums[r].off = Team::multiply_add(conjugate(x), y, sums[r].off);
        });
      });
      Rotation<Team, W> rotations[count];
      decltype(is_active) turns[count];
      unroll<count>([&](int r) {
        const R first = grams[r].first, second = grams[r].second, off = square<Team>(grams[r].off);
        turns[r] =
            is_active & (off > tolerance * (first * second)) & (first > null) & (second > null);
        rotations[r] = {first, second, grams[r].off, turns[r]};
        // A turn disturbs other pairs by its sine times their cosines. If all of those are under
        // the root of epsilon, this sweep is the last.
        goes_on |=
            turns[r] & ((off > small * (first * second)) | (square<Team>(rotations[r].s) > small));
      });
      team.loop(0, count, [&](int r) {
        if (m > 4 && !team.any(turns[r])) return;
        Rotation<Team, W> rotation = rotations[r];
        rotation.apply(team, a, m, pairs[r].p, pairs[r].q);
        if (keeps_v) rotation.apply(team, v, n, pairs[r].p, pairs[r].q);
      });
    };
    team.loop(0, rounds_for(n), [&](int round) {
      team.share_runs(0, n / 2, [&](int place, auto run) { turn(round, place, run); });
      team.sync();
    });
    if constexpr (!Team::kIsAlone) goes_on = team.largest(int(goes_on));
    is_active = goes_on;
  }
}

}  // namespace paddle_ops::linalg
