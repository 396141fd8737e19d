// The factorisation a = q r by Householder reflections, with LAPACK's signs, and its gradient.
#pragma once

#include "math/linalg/householder.h"
#include "math/linalg/substitution.h"

namespace paddle_ops::linalg {

// The matrix becomes r. q has form.k columns, which may be none.
struct Qr : Plain {
  enum { kMatrix, kQ, kWeights, kSlots };
  static constexpr bool kFlags = true;

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int steps = std::min(form.m, form.n);
    if (which == kMatrix)
      return {form.m, form.n, Part::whole, false, form.m - std::max(steps, form.k)};
    return which == kQ ? Slot{form.m, form.k} : Slot{1, steps};
  }
  static constexpr int cost(const Form& form) {
    return form.m * (form.n + form.k) * std::min(form.m, form.n);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT auto run(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int m = form.m, n = form.n, k = form.k, steps = std::min(m, n);
    const Matrix<W> a = slots[kMatrix], q = slots[kQ], weights = slots[kWeights];
    const R size = form.failure == kSpoil ? size_of(team, a, m, n) : R{};
    const R factor = form.failure == kSpoil ? nudge(team, a, m, n, size) : constant<R>(1);
    triangularise(team, a, m, n, weights);
    if (k) {
      for_each_entry(team, m, k, [&](int i, int j) { q(i, j) = constant<W>(i == j); });
      team.sync();
      team.loop(0, steps, [&](int back) {
        const int j = steps - 1 - back;
        reflect(team, a, weights(0, j), j, m, q, {j, k});
      });
    }
    const int rows = std::max(steps, k);
    team.share(0, rows,
               [&](int i) { team.loop(0, std::min(i, n), [&](int j) { a(i, j) = W{}; }); });
    R overflow{};
    if (team.any(is_extreme(size) | (size != size)))
      for_each_entry(team, rows, n, [&](int i, int j) {
        overflow += nan_unless_finite(a(i, j));
        a(i, j) = scaled(a(i, j), reciprocal(factor));
      });
    fill_where(team, factor != factor, q, m, k, not_a_number<W>());
    return (overflow != R{}) & (factor == factor);
  }
};

// For reduced factors with cotangents gq and gr, the gradient is (gq + q s) inverse(r)^H, where s
// is the Hermitian matrix whose upper triangle is that of gr r^H - q^H gq.
//
// A wide matrix has further columns, with r2 = q^H a2. Their gradient is q gr2, and they add
// q r2 gr2^H to gq.
struct QrGradient : Plain {
  enum { kQ, kR, kOfQ, kOfR, kGradient, kSquare, kSlots };

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int p = std::min(form.m, form.n);
    if (which == kQ || which == kOfQ) return {form.m, p, Part::whole, which == kQ};
    if (which == kR || which == kOfR) return {p, form.n, Part::upper, true};
    return which == kGradient ? Slot{form.m, form.n} : Slot{p, p};
  }
  static constexpr int cost(const Form& form) {
    return 2 * form.m * form.n * std::min(form.m, form.n);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int m = form.m, n = form.n, p = std::min(m, n);
    const Matrix<W> q = slots[kQ], r = slots[kR], gq = slots[kOfQ], gr = slots[kOfR];
    const Matrix<W> out = slots[kGradient], s = slots[kSquare];
    const R size = size_of(team, gq, m, p) + size_of(team, gr, p, n, Part::upper);
    const auto zero = [](int) { return W{}; };
    // to(:, j) = start(:) + q right(:, j)
    const auto multiply = [&](Matrix<W> to, Matrix<W> right, int j, auto start) {
      for_each_sum(
          team, {0, m}, {0, p}, start, [&](int l) { return right(l, j); },
          [&](int i, int l) { return q(i, l); }, [&](int i, W sum) { to(i, j) = sum; });
    };
    const auto add_q_times_s = [&](Matrix<W> to) {
      team.sync();
      team.loop(0, p, [&](int j) { multiply(to, s, j, [&](int i) { return gq(i, j); }); });
      team.sync();
    };
    if (n > p) {
      team.loop(p, n, [&](int j) { multiply(out, gr, j, zero); });
      team.loop(0, p, [&](int j) {
        for_each_sum(
            team, {0, p}, {p, n}, zero, [&](int l) { return conjugate(gr(j, l)); },
            [&](int i, int l) { return r(i, l); }, [&](int i, W sum) { s(i, j) = sum; });
      });
      add_q_times_s(gq);
    }
    team.steps(p, [&](int j) {
      for_each_sum(
          team, {0, j + 1}, {j, p}, zero, [&](int l) { return conjugate(r(j, l)); },
          [&](int i, int l) { return gr(i, l); }, [&](int i, W sum) { s(i, j) = sum; });
      for_each_sum(
          team, {0, j + 1}, {0, m}, [&](int i) { return s(i, j); },
          [&](int l) { return -gq(l, j); }, [&](int i, int l) { return conjugate(q(l, i)); },
          [&](int i, W sum) {
            s(j, i) = conjugate(sum);
            s(i, j) = i == j ? from_real<W>(real_part(sum)) : sum;
          });
    });
    add_q_times_s(out);
    substitute(team, Triangle<W>{r, true, false, true}, out.transposed(), p, m);
    R smallest = magnitude(r(0, 0));
    team.loop(1, p, [&](int i) {
      smallest = magnitude(r(i, i)) < smallest ? magnitude(r(i, i)) : smallest;
    });
    fill_where(team, (size == R{}) | !(smallest > R{}), out, m, n,
               select(size == R{}, W{}, not_a_number<W>()));
  }
};

}  // namespace paddle_ops::linalg
