// What the eigenvalue and singular value decompositions share: scaling, sorting and phases.
#pragma once

#include "math/linalg/elimination.h"

namespace paddle_ops::linalg {

// Each matrix is scaled until its largest entry is near kStandard. An entry under kNegligible is
// then far below the rounding errors, and the fourth powers of all the others are in range.
template <class R>
constexpr double kStandard = kIsSingle<R> ? 0x1p20 : 0x1p238;
template <class R>
constexpr double kNegligible = kIsSingle<R> ? 0x1p-19 : 0x1p-160;

// The factor that did so. It is the product of two powers of four, since one might overflow.
template <class R>
struct Scale {
  R first, second;
  decltype(R{} < R{}) is_bad;  // an entry was not finite, and the matrix has become zero

  template <class W>
  PADDLE_OPS_FLAT W apply(W value) const {
    return scaled(scaled(value, second), first);
  }
  template <class W>
  PADDLE_OPS_FLAT W undo(W value) const {
    return scaled(scaled(value, normaliser(second)), normaliser(first));
  }
  PADDLE_OPS_FLAT R undo_in_root(R root) const {
    return root * power_of_two<R>(-((exponent_of(first) + exponent_of(second)) >> 1));
  }
};

template <class Team, class W>
PADDLE_OPS_FLAT Scale<Real<W>> standardise(Team& team, Matrix<W> a, int rows, int columns) {
  using R = Real<W>;
  using Bits = BitsOf<R>;
  Bits most{};  // as integers, NaNs are the largest numbers
  const auto include = [&](R part) {
    const Bits own = bit_cast<Bits>(magnitude(part));
    most = own > most ? own : most;
  };
  for_each_entry(team, rows, columns, [&](int i, int j) {
    include(real_part(a(i, j)));
    if constexpr (kIsComplex<W>) include(a(i, j).im);
  });
  const R largest = bit_cast<R>(team.largest(most));
  const auto factor_for = [](R size) {
    const R any_power = normaliser(size * constant<R>(1 / kStandard<R>));
    return bit_cast<R>(bit_cast<Bits>(any_power) | (Bits{} + 1) << kFractionBits<R>);
  };
  const R first = factor_for(largest);
  const Scale<R> scale{first, select(largest > R{}, factor_for(largest * first), constant<R>(1)),
                       !(largest <= constant<R>(FloatLimits<R>::max()))};
  if (team.any(scale.is_bad | (scale.second != constant<R>(1))))
    for_each_entry(team, rows, columns, [&](int i, int j) {
      a(i, j) = select(scale.is_bad, W{}, scaled(a(i, j), scale.second));
    });
  for_each_entry(team, rows, columns, [&](int i, int j) { a(i, j) = scaled(a(i, j), first); });
  team.sync();
  return scale;
}

template <class Team, class W>
PADDLE_OPS_FLAT void set_to_identity(Team& team, Matrix<W> a, int n) {
  for_each_entry(team, n, n, [&](int i, int j) { a(i, j) = constant<W>(i == j); });
}

// Sorts one row of real values. exchange(matrix, rows) moves a matrix's columns along with them,
// and is handed to follow() at each step.
template <class Team, class W, class Follow>
PADDLE_OPS_FLAT void sort(Team& team, Matrix<W> values, int n, bool descends, Follow follow) {
  using Index = BitsOf<Real<W>>;
  team.sync();
  team.loop(0, n - 1, [&](int k) {
    Real<W> best = real_part(values(0, k));
    Index from = Index{} + k;
    team.loop(k + 1, n, [&](int i) {
      const Real<W> value = real_part(values(0, i));
      const auto is_better = descends ? value > best : value < best;
      best = select(is_better, value, best), from = select(is_better, Index{} + i, from);
    });
    team.sync();
    const auto exchange = [&](Matrix<W> a, int rows) {
      exchange_rows(team, a.transposed(), k, from, {k + 1, n}, {0, rows});
    };
    exchange(values, 1), follow(exchange);
    team.sync();
  });
}

// A vector's leading entry is the first that is at least this part of the largest. The largest
// itself would not do: it often has an equal, and rounding would then choose.
constexpr double kLeadingPart = 0.9;

template <class W>
struct LeadingEntry {
  W value{};
  BitsOf<Real<W>> row{};

  template <class Team>
  PADDLE_OPS_FLAT LeadingEntry(Team& team, Matrix<W> a, int rows, int column) {
    using R = Real<W>;
    const auto size = [&](int i) {
      return kIsComplex<W> ? square<Team>(a(i, column)) : magnitude(a(i, column));
    };
    R least = size(0);
    team.loop(1, rows, [&](int i) { least = size(i) > least ? size(i) : least; });
    least *= constant<R>(kLeadingPart * (kIsComplex<W> ? kLeadingPart : 1));
    team.loop(0, rows, [&](int back) {
      const int i = rows - 1 - back;
      value = select(size(i) >= least, a(i, column), value);
      row = select(size(i) >= least, BitsOf<R>{} + i, row);
    });
  }
};

// Multiplies a column by a number of modulus 1. It clears the sign of each zero, which would show
// how long a finished lane has waited for its neighbours.
template <class Team, class W>
PADDLE_OPS_FLAT void turn_column(Team& team, Matrix<W> a, int rows, int column, W phase) {
  team.loop(0, rows, [&](int i) { a(i, column) = Team::multiply_add(a(i, column), phase, W{}); });
}

// Makes a unit vector's leading entry real and positive. Returns what it was multiplied by.
template <class Team, class W>
PADDLE_OPS_FLAT W fix_phase(Team& team, Matrix<W> a, int rows, int column) {
  using R = Real<W>;
  LeadingEntry<W> leading(team, a, rows, column);
  W phase;
  if constexpr (kIsComplex<W>) {
    const R modulus = square_root(square<Team>(leading.value));
    phase = {leading.value.re / modulus, -leading.value.im / modulus};
  } else {
    phase = select(leading.value < R{}, constant<R>(-1), constant<R>(1));
  }
  turn_column(team, a, rows, column, phase);
  if constexpr (kIsComplex<W>)
    team.loop(0, rows,
              [&](int i) { a(i, column).im = select(leading.row == i, R{}, a(i, column).im); });
  return phase;
}

// The adjoint of what fix_phase adds to a derivative. `twist` is how fast the loss changes with
// the column's phase, and g, the cotangent of a, is changed so that this becomes zero.
template <class Team, class W>
PADDLE_OPS_FLAT void untwist(Team& team, Matrix<W> g, Matrix<W> a, int rows, int column,
                             Real<W> twist) {
  LeadingEntry<W> leading(team, a, rows, column);
  const Real<W> change = twist / leading.value.re;
  team.loop(0, rows,
            [&](int i) { g(i, column).im -= select(leading.row == i, change, Real<W>{}); });
}

template <class Team, class W>
PADDLE_OPS_FLAT Real<W> twist_of(Team& team, Matrix<W> g, Matrix<W> a, int rows, int column) {
  W sum{};
  team.loop(0, rows,
            [&](int i) { sum = Team::multiply_add(conjugate(a(i, column)), g(i, column), sum); });
  return sum.im;
}

// The sum of a column's magnitudes.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> size_of_column(Team& team, Matrix<W> a, int rows, int column) {
  Real<W> size{};
  team.loop(0, rows, [&](int i) { size += magnitude(a(i, column)); });
  return size;
}

// value / by, or zero where the value is known to be. It is NaN, not infinite, for a `by` of zero.
template <class W, class Mask>
PADDLE_OPS_FLAT W quotient_unless(Mask is_zero, W value, Real<W> by) {
  // Through a power of two, since the reciprocal of a subnormal number overflows.
  const Real<W> scale = normaliser(magnitude(by)), inverse = reciprocal(by * scale);
  return select(is_zero, W{}, scaled(scaled(value, inverse + nan_unless_finite(inverse)), scale));
}

// q diag(weights) q^H, for one row of real weights.
template <class Team, class W, class Finish>
PADDLE_OPS_FLAT void compose(Team& team, Matrix<W> q, Matrix<W> weights, int n, Finish finish) {
  multiply(
      team, n, n, n, Part::lower, q,
      [&](int l, int j) { return scaled(conjugate(q(j, l)), real_part(weights(0, l))); }, finish);
}

}  // namespace paddle_ops::linalg
