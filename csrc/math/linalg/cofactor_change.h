// How the cofactors of x change along y, which is the second derivative of the determinant. It is a
// polynomial in x, so a singular matrix has one too. plan/linalg/cofactor_change.h has the
// arguments.
#pragma once

#include <utility>

#include "core/scaling.h"
#include "core/unroll.h"
#include "math/linalg/batch_item.h"
#include "math/linalg/determinant.h"
#include "plan/linalg/cofactor_change.h"

namespace paddle_ops::linalg {

template <class A>
struct MatrixPair {
  MatrixView<A> x, y;
  A* out;

  PADDLE_OPS_INLINE explicit MatrixPair(const BatchItem& item)
      : x(item.input<A>(0)), y(item.input<A>(1)), out(item.result<A>(0)) {}
};

// The k-th number from 0 up that is neither `low` nor `high`.
constexpr int kth_other(int k, int low, int high) {
  k += k >= low;
  return k + (k >= high);
}

// The determinant's derivative by entries (i, a) and (j, b) is the minor without their lines.
template <int N, class A>
PADDLE_OPS_INLINE void expand_cofactor_change(const MatrixPair<A>& pair) {
  using D = Doubled<A>;
  D x[N][N], y[N][N], sums[N][N] = {};
  unroll<N * N>([&](int e) {
    x[e / N][e % N] = convert<D>(pair.x(e / N, e % N));
    y[e / N][e % N] = convert<D>(pair.y(e / N, e % N));
  });
  const auto for_each_two = [](auto visit) {
    unroll<N * N>([&](auto e) {
      if constexpr (e / N < e % N) visit(e / N, e % N);
    });
  };
  for_each_two([&](int i, int j) {
    for_each_two([&](int a, int b) {
      const auto rest = [&](int row, int column) {
        return x[kth_other(row, i, j)][kth_other(column, a, b)];
      };
      D minor = constant<D>(1);
      if (N == 3) minor = rest(0, 0);
      if (N == 4) minor = rest(0, 0) * rest(1, 1) - rest(0, 1) * rest(1, 0);
      if ((i + j + a + b) % 2) minor = -minor;
      sums[i][a] = sums[i][a] + minor * y[j][b], sums[j][b] = sums[j][b] + minor * y[i][a];
      sums[i][b] = sums[i][b] - minor * y[j][a], sums[j][a] = sums[j][a] - minor * y[i][b];
    });
  });
  unroll<N * N>([&](int e) { pair.out[e] = conjugate_if(true, convert<A>(sums[e / N][e % N])); });
}

// For larger matrices, the change is det * (trace(x^-1 y) g - g y^T g), where g = x^-T. Near a
// singular matrix those terms cancel. It is then found without dividing by the small pivots: with
// x = L D U by complete pivoting, it is L^-T C U^-T, where C is the change of the diagonal D's
// cofactors along L^-1 y U^-1.
//
// A Team of `size` threads, numbered by `rank`, shares one matrix. sync() waits for them all.
template <class A, class Team>
class CofactorChange {
  using D = Doubled<A>;
  static constexpr int kSharedBytes = 32;  // for each column's part of a reduction

 public:
  static constexpr int64_t bytes(int64_t n) {
    return round_up((2 * n + 2) * n * sizeof(D) + n * (kSharedBytes + 4 * sizeof(int)), 16);
  }

  PADDLE_OPS_INLINE CofactorChange(int64_t n, void* memory, Team team)
      : team_(team),
        n_(n),
        factors_(static_cast<D*>(memory)),
        change_(factors_ + n * n),
        first_ratios_(change_ + n * n),
        last_ratios_(first_ratios_ + n),
        shared_(last_ratios_ + n),
        rows_(reinterpret_cast<int*>(shared_) + kSharedBytes / sizeof(int) * n),
        columns_(rows_ + n),
        row_exponents_(columns_ + n),
        column_exponents_(row_exponents_ + n) {}

  PADDLE_OPS_INLINE void run(const BatchItem& item) {
    const MatrixPair<A> pair(item);
    if (!finish_formula(pair, item.input<A>(2)(0, 0), item.input<A>(3).data)) run_carefully(pair);
    team_.sync();
  }

 private:
  // A magnitude, and where it was found.
  struct Largest {
    double size;
    int row, column;
  };
  struct Larger {
    PADDLE_OPS_INLINE Largest operator()(Largest a, Largest b) const {
      return b.size > a.size ? b : a;
    }
  };
  static constexpr int kNone = -1;

  // The inner product of y and g, and their largest magnitudes.
  struct Summary {
    D trace;
    double of_g, of_y;
  };

  PADDLE_OPS_INLINE D& lu(int i, int j) const { return factors_[i * n_ + j]; }
  PADDLE_OPS_INLINE D& m(int i, int j) const { return change_[i * n_ + j]; }

  // Each thread takes some rows or columns, and then waits for the others.
  template <class Visit>
  PADDLE_OPS_INLINE void share(int first, Visit visit) const {
    for (int j = first + team_.rank; j < n_; j += team_.size) visit(j);
    team_.sync();
  }

  // Combines term(i, j) over the rows and columns from `first` on. Every thread gets the result.
  template <class T, class Term, class Combine>
  PADDLE_OPS_INLINE T reduce(int first, T start, Term term, Combine combine) const {
    static_assert(sizeof(T) <= kSharedBytes);
    T* const of_column = reinterpret_cast<T*>(shared_);
    share(first, [&](int j) {
      T total = start;
      for (int i = first; i < n_; ++i) total = combine(total, term(i, j));
      of_column[j] = total;
    });
    for (int j = first; j < n_; ++j) start = combine(start, of_column[j]);
    team_.sync();
    return start;
  }

  // NaN if any term is.
  template <class Term>
  PADDLE_OPS_INLINE double largest(Term term) const {
    return reduce(
        0, 0.0, [&](int i, int j) { return double{magnitude(term(i, j))}; },
        [](double a, double b) { return a > b || a != a ? a : b; });
  }

  // False if the formula has lost too many digits, or left the range of A.
  PADDLE_OPS_INLINE bool finish_formula(const MatrixPair<A>& pair, A determinant,
                                        const A* inverse) {
    using Range = FloatLimits<Real<A>>;
    const auto g = [&](int i, int j) { return convert<D>(inverse[i * n_ + j]); };
    const auto term = [&](int i, int j) {
      const D y = convert<D>(pair.y(i, j));
      return Summary{conjugate_if(true, y) * g(i, j), magnitude(g(i, j)), magnitude(y)};
    };
    const Summary summary = reduce(0, Summary{}, term, [](Summary a, Summary b) {
      return Summary{a.trace + b.trace, std::max(a.of_g, b.of_g), std::max(a.of_y, b.of_y)};
    });
    const D trace = summary.trace;
    const auto sum = [&](int i, int j) {
      return trace * g(i, j) + convert<D>(pair.out[i * n_ + j]);
    };
    const double size = largest(sum), of_g = summary.of_g, of_y = summary.of_y;
    const double terms = of_g * std::max(magnitude(trace), of_g * of_y);
    const bool in_range = magnitude(determinant) >= Range::min() &&
                          magnitude(determinant) <= Range::max() && size <= Range::max() &&
                          (of_y == 0 || size >= Range::min() / Range::epsilon());
    if (!(in_range && terms <= 2 * (n_ + 1) * size)) return false;
    const D scale = conjugate_if(true, convert<D>(determinant));
    share(0, [&](int j) {
      for (int i = 0; i < n_; ++i) pair.out[i * n_ + j] = convert<A>(scale * sum(i, j));
    });
    return true;
  }

  PADDLE_OPS_INLINE void run_carefully(const MatrixPair<A>& pair) {
    const auto fill = [&](A value) {
      share(0, [&](int j) {
        for (int i = 0; i < n_; ++i) pair.out[i * n_ + j] = value;
      });
    };
    if (largest([&](int i, int j) { return scaled(pair.x(i, j), 0) + scaled(pair.y(i, j), 0); }) !=
        0)
      return fill(not_a_number<A>());
    Determinant<D> scale;
    scale.exponent = equilibrate(pair.x);
    for (int k = 0; k < n_; ++k) {
      scale.negate_if(eliminate(k));
      if (k >= n_ - 2) continue;
      if (magnitude(lu(k, k)) == 0) return fill(A{});  // so is every minor of that size
      const int exponent = binary_exponent(lu(k, k));
      scale.multiply(times_power_of_two(lu(k, k), -exponent)), scale.exponent += exponent;
    }
    fill(A{});
    // No entry of the change depends on the row or the column of y that it lies in. The lines
    // through the entry that scaling enlarges most are taken apart, or their rounding errors would
    // show there.
    const Largest top = is_graded() ? most_enlarged(pair.y) : Largest{0, kNone, kNone};
    for (int part = 0; part < (top.row == kNone ? 1 : 4); ++part)
      add_change(pair, scale, top, part & 1, part & 2);
  }

  // For the entries of y that are in the row of `top` or not, and in its column or not.
  PADDLE_OPS_INLINE void add_change(const MatrixPair<A>& pair, const Determinant<D>& scale,
                                    Largest top, bool in_row, bool in_column) {
    const auto is_taken = [&](int i, int j) {
      return (i == top.row) == in_row && (j == top.column) == in_column;
    };
    const Largest most = largest_in_direction(pair.y, is_taken);
    if (most.row == kNone) return;
    const int power = int(most.size) - kExponentBias<double> / 2;  // which keeps them in range
    share(0, [&](int j) {
      for (int i = 0; i < n_; ++i)
        m(i, j) =
            is_taken(i, j) ? times_power_of_two(moved(pair.y, i, j), -exponent(i, j) - power) : D{};
    });
    solve_with_factors();
    change_diagonal_cofactors();
    solve_with_transposed_factors();
    share(0, [&](int j) {
      for (int i = 0; i < n_; ++i) {
        if ((in_row && i == top.row) || (in_column && j == top.column)) continue;
        const D entry =
            times_power_of_two(m(i, j) * scale.mantissa, scale.exponent + power - exponent(i, j));
        A& out = pair.out[rows_[i] * n_ + columns_[j]];
        out = out + conjugate_if(true, convert<A>(entry));
      }
    });
  }

  // Whether the scaling spans more bits than the arithmetic has to spare.
  PADDLE_OPS_INLINE bool is_graded() const {
    const auto span = [&](const int* exponents) {
      int least = exponents[0], most = least;
      for (int k = 1; k < n_; ++k)
        least = std::min(least, exponents[k]), most = std::max(most, exponents[k]);
      return most - least;
    };
    return span(row_exponents_) + span(column_exponents_) > (kIsSingle<Real<A>> ? 30 : 3);
  }

  // The entry of y that goes with the one of x that is now at (i, j).
  PADDLE_OPS_INLINE D moved(const MatrixView<A>& y, int i, int j) const {
    return convert<D>(y(rows_[i], columns_[j]));
  }

  // By their exponents once they are scaled as x is. It has no place if they are all zero.
  template <class IsTaken>
  PADDLE_OPS_INLINE Largest largest_in_direction(const MatrixView<A>& y, IsTaken is_taken) const {
    const auto term = [&](int i, int j) {
      const int own = is_taken(i, j) ? binary_exponent(moved(y, i, j)) : kNoExponent;
      return Largest{double(own - exponent(i, j)), i, j};
    };
    return reduce(0, Largest{kNoExponent / 2, kNone, kNone}, term, Larger{});
  }

  // Among the entries that are not zero. One that is small by chance still has its place's scale.
  PADDLE_OPS_INLINE Largest most_enlarged(const MatrixView<A>& y) const {
    const auto term = [&](int i, int j) {
      return Largest{double(magnitude(moved(y, i, j)) == 0 ? kNoExponent : -exponent(i, j)), i, j};
    };
    return reduce(0, Largest{kNoExponent / 2, kNone, kNone}, term, Larger{});
  }

  // The power of two that was taken out of the entry that is now at (i, j).
  PADDLE_OPS_INLINE int exponent(int i, int j) const {
    return row_exponents_[rows_[i]] + column_exponents_[columns_[j]];
  }

  // Loads x with the largest entry of each line near 1. Returns what that took out of its exponent.
  PADDLE_OPS_INLINE int64_t equilibrate(const MatrixView<A>& x) {
    const auto of = [&](int i, int j) { return binary_exponent(convert<D>(x(i, j))); };
    share(0, [&](int i) {
      int most = kNoExponent;
      for (int j = 0; j < n_; ++j) most = std::max(most, of(i, j));
      row_exponents_[i] = most == kNoExponent ? 0 : most, rows_[i] = columns_[i] = i;
    });
    share(0, [&](int j) {
      int most = kNoExponent;
      for (int i = 0; i < n_; ++i) most = std::max(most, of(i, j) - row_exponents_[i]);
      column_exponents_[j] = most < kNoExponent / 2 ? 0 : most;
      for (int i = 0; i < n_; ++i)
        lu(i, j) = times_power_of_two(convert<D>(x(i, j)), -exponent(i, j));
    });
    int64_t total = 0;
    for (int k = 0; k < n_; ++k) total += row_exponents_[k] + column_exponents_[k];
    return total;
  }

  // Zero for a divisor of zero, since only zeros are divided by that.
  static PADDLE_OPS_INLINE D ratio(D value, D by) {
    if (magnitude(by) == 0) return {};
    const int power = kIsComplex<D> ? -binary_exponent(by) : 0;
    return divided(times_power_of_two(value, power), times_power_of_two(by, power));
  }

  // Step k of L D U. Returns whether it changed the determinant's sign.
  PADDLE_OPS_INLINE bool eliminate(int k) {
    const Largest pivot = reduce(
        k, Largest{0, k, k}, [&](int i, int j) { return Largest{magnitude(lu(i, j)), i, j}; },
        Larger{});
    if (team_.rank == 0)
      std::swap(rows_[k], rows_[pivot.row]), std::swap(columns_[k], columns_[pivot.column]);
    share(0, [&](int j) { std::swap(lu(k, j), lu(pivot.row, j)); });
    share(0, [&](int i) { std::swap(lu(i, k), lu(i, pivot.column)); });
    share(k + 1, [&](int j) {
      const D factor = lu(k, j) = ratio(lu(k, j), lu(k, k));
      for (int i = k + 1; i < n_; ++i) lu(i, j) = lu(i, j) - lu(i, k) * factor;
    });
    share(k + 1, [&](int i) { lu(i, k) = ratio(lu(i, k), lu(k, k)); });
    return (pivot.row != k) != (pivot.column != k);
  }

  // m = L^-1 m U^-1.
  PADDLE_OPS_INLINE void solve_with_factors() {
    share(0, [&](int j) {
      for (int k = 0; k < n_; ++k)
        for (int i = k + 1; i < n_; ++i) m(i, j) = m(i, j) - lu(i, k) * m(k, j);
    });
    share(0, [&](int i) {
      for (int k = 0; k < n_; ++k)
        for (int j = k + 1; j < n_; ++j) m(i, j) = m(i, j) - m(i, k) * lu(k, j);
    });
  }

  // m = L^-T m U^-T.
  PADDLE_OPS_INLINE void solve_with_transposed_factors() {
    share(0, [&](int j) {
      for (int k = n_ - 1; k > 0; --k)
        for (int i = 0; i < k; ++i) m(i, j) = m(i, j) - lu(k, i) * m(k, j);
    });
    share(0, [&](int i) {
      for (int k = n_ - 1; k > 0; --k)
        for (int j = 0; j < k; ++j) m(i, j) = m(i, j) - m(i, k) * lu(j, k);
    });
  }

  // Entry (i, j) becomes -m(j, i) times the product of the pivots but i and j, and a diagonal entry
  // the sum of the other m(j, j) times those products. All leave out the first n - 2 pivots'
  // product.
  PADDLE_OPS_INLINE void change_diagonal_cofactors() {
    const auto pivot_ratio = [&](int top, int k) {
      return k >= top ? constant<D>(1) : ratio(lu(top, top), lu(k, k));
    };
    share(0, [&](int k) {
      first_ratios_[k] = pivot_ratio(n_ - 2, k), last_ratios_[k] = pivot_ratio(n_ - 1, k);
      shared_[k] = m(k, k);
    });
    share(0, [&](int i) {
      m(i, i) = {};
      for (int j = 0; j < n_; ++j) {
        if (j == i) continue;
        const D others = first_ratios_[std::min(i, j)] * last_ratios_[std::max(i, j)];
        m(i, i) = m(i, i) + shared_[j] * others;
        if (j < i) continue;
        std::swap(m(i, j), m(j, i));
        m(i, j) = -m(i, j) * others, m(j, i) = -m(j, i) * others;
      }
    });
  }

  Team team_;
  int64_t n_;
  D *factors_, *change_, *first_ratios_, *last_ratios_;
  D* shared_;
  int *rows_, *columns_;  // where in x each line came from
  int *row_exponents_, *column_exponents_;
};

}  // namespace paddle_ops::linalg
