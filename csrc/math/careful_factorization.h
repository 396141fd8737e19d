// The factorisation that takes any matrix: singular, not finite, or with entries near the ends of
// their range. It works in double precision, on rows and columns scaled by powers of two.
//
// A Team of threads shares one matrix. It has `groups` of `lanes` threads each, which are numbered
// by `group` and `lane`; sync() waits for all, any(flag) does too and combines their flags, and
// across_lanes(value, combine) combines the values of one group. On the CPU it is a single thread.
#pragma once

#include "math/matrices.h"

namespace paddle_ops::factorization {

template <class A, class Team>
class CarefulFactorization {
  using D = std::conditional_t<kIsComplex<A>, Complex<double>, double>;

 public:
  static constexpr int64_t bytes(int64_t n) { return n * ((n | 1) + 2) * sizeof(D) + 24 * n; }

  PADDLE_OPS_INLINE CarefulFactorization(const Matrices<A>& io, void* memory, Team team)
      : io_(io),
        team_(team),
        n_(io.n),
        entries_(static_cast<D*>(memory)),
        pivot_row_(entries_ + n_ * (n_ | 1)),
        pivots_(pivot_row_ + n_),
        pivot_exponents_(reinterpret_cast<int*>(pivots_ + n_)),
        row_exponents_(pivot_exponents_ + n_),
        column_exponents_(row_exponents_ + n_),
        origins_(column_exponents_ + n_),
        column_of_step_(origins_ + n_),
        step_of_column_(column_of_step_ + n_) {}

  // The matrix at `offset` in x has this place among the results.
  PADDLE_OPS_INLINE void run(int64_t matrix, int64_t offset) {
    if (!load(offset)) return write_constant(matrix, not_a_number<A>(), not_a_number<A>());
    Determinant<D> product;
    equilibrate(product);
    bool singular = false;
    for (int k = 0; k < n_; ++k) {
      int column = find_pivot(k);
      // With one dependent row, moved to the end, the cofactors come from the other rows' pivots.
      if (column < 0 && !singular && io_.gradient_kind == Gradient::cofactors && k < n_ - 1) {
        singular = true;
        swap_rows(k, n_ - 1);
        product.negate_if(true);
        column = find_pivot(k);
      }
      const bool last_is_zero = k == n_ - 1 && (column < 0 || singular);
      if (last_is_zero ? io_.gradient_kind != Gradient::cofactors : column < 0) {
        const bool nan = io_.gradient_kind == Gradient::inverse_or_nan;
        return write_constant(matrix, A{}, nan ? not_a_number<A>() : A{});
      }
      singular |= last_is_zero;
      eliminate(k, last_is_zero ? unused_column() : column, last_is_zero, product);
    }
    if (is_leader()) singular ? io_.write_value(matrix, A{}, 0) : io_.write_value(matrix, product);
    if (io_.gradients) write_gradient(matrix, product);
    team_.sync();
  }

 private:
  static constexpr int kUnused = -1, kNoExponent = -(1 << 20);

  PADDLE_OPS_INLINE D& at(int i, int j) const { return entries_[i * (n_ | 1) + j]; }
  PADDLE_OPS_INLINE bool is_leader() const { return team_.group == 0 && team_.lane == 0; }

  template <class Visit>
  PADDLE_OPS_INLINE void share_rows(int first, Visit visit) const {
    for (int i = first + team_.group; i < n_; i += team_.groups) visit(i);
  }
  template <class Visit>
  PADDLE_OPS_INLINE void along_row(Visit visit) const {
    for (int j = team_.lane; j < n_; j += team_.lanes) visit(j);
  }
  template <class Visit>
  PADDLE_OPS_INLINE void share_columns(Visit visit) const {
    for (int j = team_.group * team_.lanes + team_.lane; j < n_; j += team_.groups * team_.lanes)
      visit(j);
  }

  static PADDLE_OPS_INLINE int exponent(D value) {
    if constexpr (kIsComplex<D>) {
      value.re = std::fmax(std::fabs(value.re), std::fabs(value.im));
    }
    const double size = real_part(value);
    return size == 0 ? kNoExponent : std::ilogb(size);
  }

  static PADDLE_OPS_INLINE D times_power_of_two(D value, int power) {
    if (power > -1023 && power < 1024) return scaled(value, power_of_two<double>(power));
    if constexpr (kIsComplex<D>) {
      return {std::ldexp(value.re, power), std::ldexp(value.im, power)};
    } else {
      return std::ldexp(value, power);
    }
  }

  // A true division, so that equal columns cancel exactly.
  static PADDLE_OPS_INLINE D divide(D value, D by) {
    if constexpr (kIsComplex<D>) {
      const D top = value * conjugate_if(true, by);
      const double bottom = (by * conjugate_if(true, by)).re;
      return {top.re / bottom, top.im / bottom};
    } else {
      return value / by;
    }
  }

  // False if an entry is not finite.
  PADDLE_OPS_INLINE bool load(int64_t offset) {
    bool spoilt = false;
    share_rows(0, [&](int i) {
      int largest = kNoExponent;
      along_row([&](int j) {
        at(i, j) = convert<D>(io_.read(io_.x, offset + i * io_.row_stride + j * io_.column_stride));
        spoilt |= magnitude(scaled(at(i, j), 0.0)) != 0;
        if (!spoilt) largest = std::max(largest, exponent(at(i, j)));
      });
      largest = team_.across_lanes(largest, [](int a, int b) { return a > b ? a : b; });
      if (team_.lane) return;
      row_exponents_[i] = largest == kNoExponent ? 0 : largest;
      origins_[i] = i, step_of_column_[i] = kUnused;
    });
    return !team_.any(spoilt);
  }

  // Each entry is scaled once, by its row's and its column's power, so none is lost on the way.
  PADDLE_OPS_INLINE void equilibrate(Determinant<D>& product) {
    share_columns([&](int j) {
      int largest = kNoExponent;
      for (int i = 0; i < n_; ++i)
        largest = std::max(largest, exponent(at(i, j)) - row_exponents_[i]);
      column_exponents_[j] = largest < kNoExponent / 2 ? 0 : largest;
    });
    team_.sync();
    share_rows(0, [&](int i) {
      along_row([&](int j) {
        at(i, j) = times_power_of_two(at(i, j), -row_exponents_[i] - column_exponents_[j]);
      });
    });
    for (int i = 0; i < n_; ++i) product.exponent += row_exponents_[i] + column_exponents_[i];
    team_.sync();
  }

  // The first of the largest entries in row k's unused columns, or -1 if they are all zero.
  PADDLE_OPS_INLINE int find_pivot(int k) const {
    constexpr int64_t kPlace = 0xffff;
    int64_t best = 0;
    along_row([&](int j) {
      const double size = magnitude(at(k, j));
      if (step_of_column_[j] == kUnused && size != 0)
        best = std::max(best, (bit_cast<int64_t>(size) | kPlace) - j);
    });
    best = team_.across_lanes(best, [](int64_t a, int64_t b) { return a > b ? a : b; });
    return best ? kPlace - (best & kPlace) : -1;
  }

  PADDLE_OPS_INLINE int unused_column() const {
    int j = 0;
    while (step_of_column_[j] != kUnused) ++j;
    return j;
  }

  PADDLE_OPS_INLINE void swap_rows(int a, int b) {
    team_.sync();
    share_columns([&](int j) {
      const D kept = at(a, j);
      at(a, j) = at(b, j), at(b, j) = kept;
    });
    if (is_leader()) origins_[a] = b, origins_[b] = a;
    team_.sync();
  }

  // The pivot's own column is divided by it only when it is written out. A last pivot of zero
  // gives the limit of the result times the pivot.
  PADDLE_OPS_INLINE void eliminate(int k, int column, bool is_zero, Determinant<D>& product) {
    const int power = is_zero ? 0 : exponent(at(k, column));
    const D pivot = is_zero ? constant<D>(1) : times_power_of_two(at(k, column), -power);
    int skipped = 0;
    along_row([&](int j) { skipped += j < column && step_of_column_[j] == kUnused; });
    product.negate_if(team_.across_lanes(skipped, [](int a, int b) { return a + b; }) % 2 == 1);
    product.multiply(pivot);
    product.exponent += power;
    team_.sync();
    share_columns([&](int j) {
      pivot_row_[j] = j == column ? D{} : -divide(times_power_of_two(at(k, j), -power), pivot);
      at(k, j) = j == column ? constant<D>(1) : pivot_row_[j];
    });
    if (is_leader()) {
      pivots_[k] = pivot, pivot_exponents_[k] = power;
      column_of_step_[k] = column, step_of_column_[column] = k;
    }
    team_.sync();
    share_rows(io_.gradients ? 0 : k + 1, [&](int i) {
      if (i == k) return;
      const D factor = at(i, column);
      along_row([&](int j) {
        if (j != column) at(i, j) = (is_zero ? D{} : at(i, j)) + factor * pivot_row_[j];
      });
    });
    team_.sync();
  }

  PADDLE_OPS_INLINE void write_gradient(int64_t matrix, Determinant<D> product) const {
    if (io_.gradient_kind != Gradient::cofactors) product = {};
    share_rows(0, [&](int step) {
      const int i = origins_[step];
      const D factor = product.mantissa * reciprocal(pivots_[step]);
      const int power = product.exponent - pivot_exponents_[step] - row_exponents_[i];
      along_row([&](int j) {
        const D entry = at(step_of_column_[j], column_of_step_[step]) * factor;
        io_.gradients[(matrix * n_ + i) * n_ + j] =
            io_.as_gradient(convert<A>(times_power_of_two(entry, power - column_exponents_[j])));
      });
    });
  }

  // For a value of 0 or NaN.
  PADDLE_OPS_INLINE void write_constant(int64_t matrix, A value, A gradient) const {
    const Real<A> infinity = std::numeric_limits<Real<A>>::infinity();
    if (is_leader()) io_.write_value(matrix, value, real_part(value) - infinity);
    if (io_.gradients)
      share_rows(0, [&](int i) {
        along_row([&](int j) { io_.gradients[(matrix * n_ + i) * n_ + j] = gradient; });
      });
    team_.sync();
  }

  const Matrices<A>& io_;
  Team team_;
  int n_;
  D *entries_, *pivot_row_, *pivots_;
  int *pivot_exponents_, *row_exponents_, *column_exponents_;
  int* origins_;  // the row of x that each row here came from
  int *column_of_step_, *step_of_column_;
};

}  // namespace paddle_ops::factorization
