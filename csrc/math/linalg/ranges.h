// Keeping arithmetic within the range of a float, by exact scaling with powers of two.
#pragma once

#include "math/linalg/team.h"

namespace paddle_ops::linalg {

// Zero for a finite value, and NaN for any other. A sum of these cannot overflow.
template <class W>
PADDLE_OPS_FLAT Real<W> nan_unless_finite(W value) {
  return magnitude(scaled(value, Real<W>{}));
}

// The power of two that brings a size to between 1 and 2, or as near as a normal number can.
template <class R>
PADDLE_OPS_FLAT R normaliser(R size) {
  constexpr double most = kIsSingle<R> ? 0x1p126 : 0x1p1022;
  const R below = size < constant<R>(most) ? size : constant<R>(most);
  const R held = below > constant<R>(1 / most) ? below : constant<R>(1 / most);
  constexpr auto one = typename FloatTraits<typename FloatTraits<R>::Lane>::Bits{1};
  constexpr auto field = (2 * kExponentBias<R> + 1) * (one << kFractionBits<R>);
  return bit_cast<R>(field - (one << kFractionBits<R>)-(bit_cast<BitsOf<R>>(held) & field));
}

// Division by one number, anywhere in its range. A CPU divides real numbers directly. Complex
// division forms a square, and a GPU's goes through the reciprocal, so those scale first.
template <class Team, class W>
class Division {
  static constexpr bool kScales = kIsComplex<W> || std::is_floating_point_v<W>;

 public:
  PADDLE_OPS_FLAT explicit Division(W by)
      : scale_(normaliser(magnitude(by))), by_(rescaled(by)), inverse_(reciprocal(by_)) {}

  PADDLE_OPS_FLAT W operator()(W value) const {
    return Team::divide(rescaled(value), by_, inverse_);
  }

  // Where an exact quotient does not matter. It spares a CPU's slow divider.
  PADDLE_OPS_FLAT W roughly(W value) const {
    return std::is_floating_point_v<Real<W>> ? (*this)(value) : rescaled(value) * inverse_;
  }

 private:
  PADDLE_OPS_FLAT W rescaled(W value) const { return kScales ? scaled(value, scale_) : value; }

  Real<W> scale_;
  W by_, inverse_;
};

// These take the sum of some numbers' magnitudes.
template <class R>
PADDLE_OPS_FLAT auto is_tiny(R size) {
  return (size < constant<R>(kIsSingle<R> ? 0x1p-100 : 0x1p-960)) & (size > R{});
}
template <class R>
PADDLE_OPS_FLAT auto is_huge(R size) {
  return size > constant<R>(kIsSingle<R> ? 0x1p60 : 0x1p500);
}
template <class R>
PADDLE_OPS_FLAT auto is_extreme(R size) {
  return is_tiny(size) | is_huge(size);
}

// What to multiply the numbers by, so that there is room for their last digits.
template <class R>
PADDLE_OPS_FLAT R lift_for(R size) {
  return select(is_tiny(size), constant<R>(kIsSingle<R> ? 0x1p32 : 0x1p64), constant<R>(1));
}

// Scaling huge numbers down would cost any tiny ones among them their digits. So that waits for a
// second try, which an algorithm asks for when extreme numbers have really overflowed.
template <class Team, class R>
PADDLE_OPS_FLAT R nudge_for(Team& team, R size) {
  return select(team.is_second_try, select(is_huge(size), constant<R>(0x1p-16), constant<R>(1)),
                lift_for(size));
}

// The sum of the magnitudes of the entries in `part`.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> size_of(Team& team, Matrix<W> a, int rows, int columns,
                                Part part = Part::whole) {
  Real<W> size{};
  team.share(0, rows, [&](int i) {
    Real<W> of_row{};
    team.loop(part == Part::upper ? i : 0, part == Part::lower ? i + 1 : columns,
              [&](int j) { of_row += magnitude(a(i, j)); });
    size += of_row;
  });
  return team.sum(size);
}

// Multiplies a matrix by its nudge. Returns that, or NaN if an entry is not finite.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> nudge(Team& team, Matrix<W> a, int rows, int columns, Real<W> size) {
  const Real<W> factor = nudge_for(team, size);
  Real<W> fault{};
  if (team.any(is_extreme(size) | (size != size)))
    for_each_entry(team, rows, columns, [&](int i, int j) {
      fault += nan_unless_finite(a(i, j));
      a(i, j) = scaled(a(i, j), factor);
    });
  team.sync();
  return factor + team.sum(fault);
}

// Whether a pivot is clearly more than the rounding error of the terms that it came from.
template <class R>
PADDLE_OPS_FLAT auto is_beyond_doubt(R pivot, R terms) {
  return (pivot > terms * constant<R>(kIsSingle<R> ? 0x1p-15 : 0x1p-40)) &
         (pivot <= constant<R>(FloatLimits<R>::max()));
}

}  // namespace paddle_ops::linalg
