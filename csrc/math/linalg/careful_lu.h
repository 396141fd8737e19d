// The careful kernel: the fallback for matrices that the fast LU kernels give up on. It takes any
// matrix: singular, not finite, or with entries near the ends of their range. It works in double
// precision, on rows and columns scaled by powers of two.
//
// A Team of threads shares one matrix; on the CPU it is a single thread. A Team has:
//   groups, lanes               it is `groups` groups of `lanes` threads each
//   group, lane                 this thread's place in it
//   sync(), sync_lanes()        waits for the whole team, or for this thread's group
//   any(flag)                   waits for the whole team, and says if any thread's flag is set
//   across_lanes(value, f)      combines the values of this thread's group with f
//   divide(value, by, inverse)  value / by, given 1 / by; exact if the quotient is representable
#pragma once

#include "math/linalg/matrices.h"

// On a GPU each thread runs these loops only a few times, so unrolling them costs more than it
// saves.
#ifdef __CUDA_ARCH__
#define PADDLE_OPS_ROLLED _Pragma("unroll 1")
#else
#define PADDLE_OPS_ROLLED
#endif

namespace paddle_ops::linalg {

template <class A, class Team>
class CarefulFactorization {
  using D = Doubled<A>;

 public:
  static constexpr int64_t bytes(int64_t n) { return n * ((n | 1) + 1) * sizeof(D) + 24 * n; }

  PADDLE_OPS_INLINE CarefulFactorization(const Matrices<A>& io, void* memory, Team team)
      : io_(io),
        team_(team),
        n_(io.n),
        entries_(static_cast<D*>(memory)),
        pivots_(entries_ + n_ * (n_ | 1)),
        pivot_exponents_(reinterpret_cast<int*>(pivots_ + n_)),
        row_exponents_(pivot_exponents_ + n_),
        column_exponents_(row_exponents_ + n_),
        origins_(column_exponents_ + n_),
        column_of_step_(origins_ + n_),
        step_of_column_(column_of_step_ + n_) {}

  // Factorises the matrix at `offset` in x, and writes result number `matrix`.
  PADDLE_OPS_INLINE void run(int64_t matrix, int64_t offset) {
    if (!load(offset)) return write_constant(matrix, not_a_number<A>(), not_a_number<A>());
    equilibrate();
    const bool repeats = repeats_a_row();
    if (repeats && io_.gradient_kind != Gradient::cofactors) return write_singular(matrix);
    for (int k = 0; k < n_; ++k) {
      if (team_.group == 0) reduce_pivot_row(k);
      team_.sync();
      if (column_of_step_[k] == kNone) return write_singular(matrix);
      eliminate(k);
      team_.sync();
    }
    const bool needed = team_.group == 0 || io_.gradient_kind == Gradient::cofactors;
    const Determinant<D> product = needed ? multiply_pivots() : Determinant<D>{};
    if (is_leader())
      repeats || is_zero(n_ - 1) ? io_.write_zero_or_nan(matrix, singular_value())
                                 : write_value(matrix, product);
    if (io_.gradients) write_gradient(matrix, product);
    team_.sync();
  }

 private:
  static constexpr int kNone = -1;
  static constexpr int kInfinite = 1 << 14;  // the exponent that an infinity is taken to have

  PADDLE_OPS_INLINE D& at(int i, int j) const { return entries_[i * (n_ | 1) + j]; }
  PADDLE_OPS_INLINE bool is_leader() const { return team_.group == 0 && team_.lane == 0; }

  template <class Visit>
  PADDLE_OPS_INLINE void share_rows(int first, Visit visit) const {
    PADDLE_OPS_ROLLED
    for (int i = first + team_.group; i < n_; i += team_.groups) visit(i);
  }
  template <class Visit>
  PADDLE_OPS_INLINE void along_row(Visit visit) const {
    PADDLE_OPS_ROLLED
    for (int j = team_.lane; j < n_; j += team_.lanes) visit(j);
  }
  template <class Visit>
  PADDLE_OPS_INLINE void share_columns(Visit visit) const {
    for (int j = team_.group * team_.lanes + team_.lane; j < n_; j += team_.groups * team_.lanes)
      visit(j);
  }

  static PADDLE_OPS_INLINE int exponent_in_x(D entry) {
    return is_finite(entry) ? binary_exponent(entry) : kInfinite;
  }

  // Copies the matrix, and finds each row's largest exponent. False if an entry is a NaN, or an
  // infinity that the job does not take.
  PADDLE_OPS_INLINE bool load(int64_t offset) {
    bool is_invalid = false;
    share_rows(0, [&](int i) {
      int largest = kNoExponent;
      along_row([&](int j) {
        at(i, j) = io_.entry(offset, i, j);
        is_invalid |= io_.takes_infinities ? !(at(i, j) == at(i, j)) : !is_finite(at(i, j));
        largest = std::max(largest, exponent_in_x(at(i, j)));
      });
      largest = team_.across_lanes(largest, [](int a, int b) { return a > b ? a : b; });
      if (team_.lane) return;
      row_exponents_[i] = largest == kNoExponent ? 0 : largest;
      origins_[i] = i, step_of_column_[i] = kNone;
    });
    return !team_.any(is_invalid);
  }

  // Scales the rows and columns so that the largest entry of each is near 1. An entry is scaled
  // once, by both powers together, since it could underflow between two scalings.
  PADDLE_OPS_INLINE void equilibrate() {
    share_columns([&](int j) {
      int largest = kNoExponent;
      for (int i = 0; i < n_; ++i)
        largest = std::max(largest, exponent_in_x(at(i, j)) - row_exponents_[i]);
      column_exponents_[j] = largest < kNoExponent / 2 ? 0 : largest;
    });
    team_.sync();
    share_rows(0, [&](int i) {
      along_row([&](int j) {
        int power = -row_exponents_[i] - column_exponents_[j];
        if (!is_finite(at(i, j)))
          at(i, j) = constant<D>(real_part(at(i, j)) < 0 ? -1 : 1), power += kInfinite;
        at(i, j) = times_power_of_two(at(i, j), power);
      });
    });
    team_.sync();
  }

  PADDLE_OPS_INLINE bool repeats_a_row() const {
    bool found = false;
    share_columns(
        [&](int i) { found |= is_repeated(i, n_, [&](int row, int j) { return at(row, j); }); });
    return team_.any(found);
  }

  PADDLE_OPS_INLINE bool holds_infinity() const {
    bool found = false;
    for (int i = 0; i < n_; ++i) found |= row_exponents_[i] == kInfinite;
    return found;
  }

  // The first of the largest entries in row k's unused columns, or kNone if they are all zero.
  PADDLE_OPS_INLINE int find_pivot(int k) const {
    constexpr int64_t kPlace = 0xffff;
    int64_t best = 0;
    along_row([&](int j) {
      const double size = magnitude(at(k, j));
      if (step_of_column_[j] == kNone && size != 0)
        best = std::max(best, (bit_cast<int64_t>(size) | kPlace) - j);
    });
    best = team_.across_lanes(best, [](int64_t a, int64_t b) { return a > b ? a : b; });
    return best ? kPlace - (best & kPlace) : kNone;
  }

  // A last pivot of zero is stored as 1. That gives the limit of (pivot * inverse) as the pivot
  // goes to zero, which is what the cofactors need.
  PADDLE_OPS_INLINE bool is_zero(int k) const { return pivot_exponents_[k] == kNoExponent; }
  PADDLE_OPS_INLINE int pivot_exponent(int k) const { return is_zero(k) ? 0 : pivot_exponents_[k]; }

  // For a row k with no pivot. If it is the only such row, it is moved to the end, and the
  // cofactors come from the other rows' pivots. Returns kNone at a second one: all cofactors are
  // then zero.
  PADDLE_OPS_INLINE int find_pivot_for_cofactors(int k) {
    const int last = n_ - 1;
    if (k == last) {
      int column = 0;
      while (step_of_column_[column] != kNone) ++column;
      return column;
    }
    if (origins_[last] != last) return kNone;
    along_row([&](int j) {
      const D kept = at(k, j);
      at(k, j) = at(last, j), at(last, j) = kept;
    });
    team_.sync_lanes();
    if (team_.lane == 0) origins_[k] = last, origins_[last] = k;
    return find_pivot(k);
  }

  // Finds row k's pivot, and divides the row by it. One group of the team calls this. The pivot's
  // own column is divided only when the result is written.
  PADDLE_OPS_INLINE void reduce_pivot_row(int k) {
    int column = find_pivot(k);
    if (column == kNone && io_.gradient_kind == Gradient::cofactors)
      column = find_pivot_for_cofactors(k);
    if (team_.lane == 0) column_of_step_[k] = column;
    team_.sync_lanes();
    if (column == kNone) return;
    const int exponent = binary_exponent(at(k, column)),
              power = exponent == kNoExponent ? 0 : -exponent;
    const D pivot =
        exponent == kNoExponent ? constant<D>(1) : times_power_of_two(at(k, column), power);
    const D inverse = reciprocal(pivot);
    team_.sync_lanes();
    along_row([&](int j) {
      at(k, j) = j == column ? constant<D>(1)
                             : -team_.divide(times_power_of_two(at(k, j), power), pivot, inverse);
    });
    if (team_.lane == 0)
      pivots_[k] = pivot, pivot_exponents_[k] = exponent, step_of_column_[column] = k;
  }

  PADDLE_OPS_INLINE void eliminate(int k) {
    const int column = column_of_step_[k], first = io_.gradients ? 0 : k + 1;
    const double kept = is_zero(k) ? 0 : 1;
    along_row([&](int j) {
      if (j == column) return;
      const D reduced = at(k, j);
      share_rows(first, [&](int i) {
        if (i != k) at(i, j) = scaled(at(i, j), kept) + at(i, column) * reduced;
      });
    });
  }

  PADDLE_OPS_INLINE Determinant<D> multiply_pivots() const {
    Determinant<D> product;
    int exchanges = team_.lane == 0 && origins_[n_ - 1] != n_ - 1;
    for (int k = 0; k < n_; ++k) {
      product.multiply(pivots_[k]);
      product.exponent += pivot_exponent(k) + row_exponents_[k] + column_exponents_[k];
      for (int before = team_.lane; before < k; before += team_.lanes)
        exchanges += column_of_step_[before] > column_of_step_[k];
    }
    product.negate_if(team_.across_lanes(exchanges, [](int a, int b) { return a + b; }) % 2 == 1);
    return product;
  }

  PADDLE_OPS_INLINE void write_gradient(int64_t matrix, Determinant<D> product) const {
    if (io_.gradient_kind != Gradient::cofactors) product = {};
    share_rows(0, [&](int step) {
      const int i = origins_[step];
      const D factor = product.mantissa * reciprocal(pivots_[step]);
      const int power = product.exponent - pivot_exponent(step) - row_exponents_[i];
      along_row([&](int j) {
        const D entry = at(step_of_column_[j], column_of_step_[step]) * factor;
        io_.gradients[matrix * n_ * n_ + io_.gradient_place(i, j, n_)] =
            io_.as_gradient(convert<A>(times_power_of_two(entry, power - column_exponents_[j])));
      });
    });
  }

  PADDLE_OPS_INLINE void write_value(int64_t matrix, const Determinant<D>& product) const {
    if (io_.kind == Value::determinant || product.exponent < kInfinite / 2 || !holds_infinity())
      return io_.write_value(matrix, product);
    io_.write_value(matrix, convert<A>(product.sign()), std::numeric_limits<Real<A>>::infinity());
  }

  // Beside an infinity, the other entries of a row are scaled to zero. A zero pivot then does not
  // prove that the matrix is singular, so the result is NaN.
  PADDLE_OPS_INLINE A singular_value() const { return holds_infinity() ? not_a_number<A>() : A{}; }
  PADDLE_OPS_INLINE void write_singular(int64_t matrix) const {
    write_constant(matrix, singular_value(), io_.singular_gradient() + singular_value());
  }

  PADDLE_OPS_INLINE void write_constant(int64_t matrix, A value, A gradient) const {
    if (is_leader()) io_.write_zero_or_nan(matrix, value);
    if (io_.gradients)
      share_rows(0, [&](int i) {
        along_row([&](int j) { io_.gradients[(matrix * n_ + i) * n_ + j] = gradient; });
      });
    team_.sync();
  }

  const Matrices<A>& io_;
  Team team_;
  int n_;
  D *entries_, *pivots_;
  int *pivot_exponents_, *row_exponents_, *column_exponents_;
  int* origins_;  // the row of x that each row here came from
  int *column_of_step_, *step_of_column_;
};

}  // namespace paddle_ops::linalg
