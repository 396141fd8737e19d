// Linear systems a x = b, for each kind of matrix a, and their gradients.
#pragma once

#include "math/linalg/elimination.h"
#include "math/linalg/substitution.h"

namespace paddle_ops::linalg {

// b has form.k columns, and becomes x. A general matrix becomes its LU factors, so a job with no
// columns only factorises.
//
// For a gradient, the matrix is the adjoint of a, b is the cotangent of x, and x itself is the
// third input. Then b becomes the gradient of the right-hand side.
struct Solve : Plain {
  enum { kMatrix, kSides, kSolution, kPivots, kInfo, kSizes, kProduct, kSlots };
  static constexpr bool kFlags = true;

  // form.kind. The matrix of kAdjointOfFactors is the adjoint of the LU factors of a's adjoint.
  // That of kCholesky is the lower factor of a.
  enum { kGeneral, kFactors, kAdjointOfFactors, kCholesky, kLower, kUnitLower, kUpper, kUnitUpper };

  // form.extra
  enum {
    kNothing,
    kHermitian,  // x is known to be Hermitian, and is made exactly so
    kMute,       // each column of the third input becomes zero if its cotangent is
    kGradient,   // and the matrix becomes the gradient of a
  };

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int n = form.n, k = form.k, kind = form.kind;
    const bool guards = form.failure <= kKeepZeros;
    const Part part = kind < kCholesky ? Part::whole : kind < kUpper ? Part::lower : Part::upper;
    switch (which) {
      case kMatrix:
        return {n, n, part, kind != kGeneral && form.extra != kGradient};
      case kSides:
        return {n, k};
      case kSolution:
        return {form.extra >= kMute ? n : 0, k};
      case kPivots:  // and after them the matrix's nudge
        return {kind < kCholesky, n + guards, Part::whole, kind != kGeneral};
      case kInfo:
        return {!guards && kind == kGeneral, 1};
      case kSizes:
        return {guards, k};
      default:
        return {kind == kCholesky && form.extra == kGradient ? n : 0, n};
    }
  }
  static constexpr bool pivots(const Form& form) { return form.kind == kGeneral; }
  static constexpr int cost(const Form& form) {
    return form.n * form.n * (form.k + (form.kind == kGeneral) * form.n);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT auto run(Team& team, const Form& form, const Matrix<W>* slots) {
    const bool guards = form.failure <= kKeepZeros;
    Real<W> overflow{};
    if (form.kind == kGeneral) overflow = factorize(team, form, slots);
    if (form.k == 0) return overflow != Real<W>{};
    if (guards) prepare_sides(team, form, slots);
    solve(team, form, slots);
    if (guards) overflow += check_solutions(team, form, slots);
    if (form.extra == kHermitian) mirror_lower(team, slots[kSides], form.n);
    if (form.extra >= kMute) mute(team, form, slots);
    if (form.extra == kGradient)
      form.kind == kCholesky ? find_gradient_of_factor(team, form, slots)
                             : find_gradient(team, form, slots);
    return overflow != Real<W>{};
  }

 private:
  static PADDLE_OPS_FLAT bool has_unit_diagonal(int kind) {
    return kind == kUnitLower || kind == kUnitUpper;
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT Real<W> nan_unless_finite_diagonal(Team& team, Matrix<W> a, int n) {
    Real<W> fault{};
    team.loop(0, n, [&](int i) { fault += nan_unless_finite(a(i, i)); });
    return fault;
  }

  // Returns NaN if the matrix may have overflowed, and otherwise zero.
  template <class Team, class W>
  static PADDLE_OPS_FLAT Real<W> factorize(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int n = form.n;
    const Matrix<W> a = slots[kMatrix], pivots = slots[kPivots];
    const bool guards = form.failure <= kKeepZeros;
    const R size = guards ? size_of(team, a, n, n) : R{};
    if (guards) put(team, pivots(0, n), from_real<W>(nudge(team, a, n, n, size)));
    eliminate(
        team, a, pivots, n, Goal::factors, [](int, W, auto) {}, [](W entry) { return entry; });
    if (team.any(is_huge(size)))
      return select(is_huge(size), nan_unless_finite_diagonal(team, a, n), R{});
    if (guards) return R{};
    R info{};
    team.loop(0, n, [&](int k) {
      const R pivot = magnitude(a(k, k));
      if (form.failure == kReport) {
        info = select((info == R{}) & (pivot == R{}), constant<R>(k + 1), info);
        return;
      }
      R terms{};
      team.loop(0, k, [&](int i) { terms += magnitude(a(i, k)); });
      info = select(is_beyond_doubt(pivot, terms), info, constant<R>(-1));
    });
    put(team, slots[kInfo](0, 0), from_real<W>(info));
    return R{};
  }

  // Scales each column as the matrix was, measures it, and nudges it.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void prepare_sides(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const Matrix<W> b = slots[kSides];
    const R one = constant<R>(1);
    const R given = form.kind < kCholesky ? real_part(slots[kPivots](0, form.n)) : one;
    team.share(0, form.k, [&](int c) {
      R size{};
      team.loop(0, form.n, [&](int i) { size += magnitude(b(i, c)); });
      size = select(size == R{}, size, size * given);
      slots[kSizes](0, c) = from_real<W>(size);
      const R factor = given * nudge_for(team, size);
      if (team.any(factor != one))
        team.loop(0, form.n, [&](int i) { b(i, c) = scaled(b(i, c), factor); });
    });
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void solve(Team& team, const Form& form, const Matrix<W>* slots) {
    const int n = form.n, kind = form.kind;
    const Matrix<W> a = slots[kMatrix], b = slots[kSides];
    // Pivots from elsewhere may also name an earlier row.
    const bool are_ours = kind == kGeneral || form.failure <= kKeepZeros;
    const auto exchange = [&](int k) {
      exchange_rows(team, b, k, exchanged_row(slots[kPivots], k), {are_ours ? k + 1 : 0, n},
                    {0, form.k});
    };
    if (kind <= kFactors) team.loop(0, n, exchange);
    const Triangle<W> first{a, kind >= kUpper, kind <= kFactors || has_unit_diagonal(kind)};
    substitute(team, first, b, n, form.k);
    if (kind > kCholesky) return;
    const Triangle<W> upper{a, true, kind == kAdjointOfFactors};
    substitute(team, kind == kCholesky ? first.adjoint() : upper, b, n, form.k);
    if (kind == kAdjointOfFactors) team.loop(0, n, [&](int back) { exchange(n - 1 - back); });
  }

  // Undoes the nudges, and spoils each column that is not finite. Every unknown depends on those
  // before it, so the last shows any fault but an infinite pivot. Returns NaN if a column may
  // have overflowed, and otherwise zero.
  template <class Team, class W>
  static PADDLE_OPS_FLAT Real<W> check_solutions(Team& team, const Form& form,
                                                 const Matrix<W>* slots) {
    using R = Real<W>;
    const int n = form.n;
    const Matrix<W> x = slots[kSides];
    const R of_pivots =
        has_unit_diagonal(form.kind) ? R{} : nan_unless_finite_diagonal(team, slots[kMatrix], n);
    R overflow{};
    team.share(0, form.k, [&](int c) {
      const R size = real_part(slots[kSizes](0, c));
      const R fault = of_pivots + nan_unless_finite(x(0, c)) + nan_unless_finite(x(n - 1, c));
      const R factor = nudge_for(team, size) + fault;
      if (!team.any(factor != constant<R>(1))) return;
      overflow += select(is_extreme(size), fault, R{});
      const R inverse = reciprocal(factor);
      team.loop(0, n, [&](int i) {
        W value = scaled(x(i, c), inverse);
        x(i, c) = form.failure == kKeepZeros ? select(size == R{}, W{}, value) : value;
      });
    });
    return overflow;
  }

  // Keeps a solution that is NaN out of the gradient, if nothing depends on it.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void mute(Team& team, const Form& form, const Matrix<W>* slots) {
    const Matrix<W> x = slots[kSolution];
    team.share(0, form.k, [&](int c) {
      const auto is_unused = real_part(slots[kSizes](0, c)) == Real<W>{};
      if (team.any(is_unused))
        team.loop(0, form.n, [&](int i) { x(i, c) = select(is_unused, W{}, x(i, c)); });
    });
    team.sync();
  }

  // out(i, :) = start(:) - y(i, :) x^H, in some columns.
  template <class Team, class W, class Start>
  static PADDLE_OPS_FLAT void subtract_product(Team& team, Matrix<W> out, Matrix<W> y, Matrix<W> x,
                                               int i, Range columns, int k, Start start) {
    for_each_sum(
        team, columns, {0, k}, start, [&](int c) { return -y(i, c); },
        [&](int j, int c) { return conjugate(x(j, c)); }, [&](int j, W sum) { out(i, j) = sum; });
  }

  // -y x^H, where y is the gradient of the right-hand side, in the entries of a that were read.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void find_gradient(Team& team, const Form& form, const Matrix<W>* slots) {
    const int n = form.n, kind = form.kind, unit = has_unit_diagonal(kind);
    const Matrix<W> out = slots[kMatrix];
    team.loop(0, n, [&](int i) {
      // The kind is that of a's adjoint.
      const Range read = kind >= kUpper   ? Range{0, i + 1 - unit}
                         : kind >= kLower ? Range{i + unit, n}
                                          : Range{0, n};
      subtract_product(team, out, slots[kSides], slots[kSolution], i, read, form.k,
                       [](int) { return W{}; });
      team.share(0, read.first, [&](int j) { out(i, j) = W{}; });
      team.share(read.last, n, [&](int j) { out(i, j) = W{}; });
    });
  }

  // The lower triangle of -(y x^H + x y^H) l.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void find_gradient_of_factor(Team& team, const Form& form,
                                                      const Matrix<W>* slots) {
    const int n = form.n;
    const Matrix<W> l = slots[kMatrix], y = slots[kSides], x = slots[kSolution];
    const Matrix<W> s = slots[kProduct];
    const auto zero = [](int) { return W{}; };
    team.loop(0, n, [&](int i) { subtract_product(team, s, y, x, i, {0, n}, form.k, zero); });
    team.sync();
    team.share(0, n, [&](int i) {
      team.loop(0, i + 1, [&](int j) {
        W sum = s(i, j) + conjugate(s(j, i));
        s(j, i) = conjugate(sum), s(i, j) = sum;
      });
    });
    team.loop(0, n, [&](int j) {
      team.sync();
      for_each_sum(
          team, {j, n}, {j, n}, zero, [&](int r) { return l(r, j); },
          [&](int i, int r) { return s(i, r); }, [&](int i, W sum) { s(i, j) = sum; });
    });
    team.sync();
    const auto is_unused = size_of(team, slots[kSizes].transposed(), form.k, 1) == Real<W>{};
    team.share(0, n, [&](int i) {
      team.loop(0, i + 1, [&](int j) { l(i, j) = select(is_unused, W{}, s(i, j)); });
      team.loop(i + 1, n, [&](int j) { l(i, j) = W{}; });
    });
  }
};

}  // namespace paddle_ops::linalg
