// Linear maps that act entry by entry in the eigenbasis of a Hermitian matrix q diag(w) q^H. They
// are the gradient of eigh, and the derivatives of matrix functions and of the polar decomposition.
#pragma once

#include "math/linalg/eigh.h"

namespace paddle_ops::linalg {

// The input c becomes q m q^H. That is zero if c is, whatever q holds.
//
//   form.kind           m(i, j)
//   Eigh::kOnlyValues   the cotangent of w, on the diagonal. c is not read.
//   Eigh::kVectors      that, and the skew-Hermitian part of q^H c over w(j) - w(i)
//   a function f        the Hermitian part of q^H c q, times f's divided difference at w(i), w(j).
//                       The values are as Eigh leaves them.
//   kSkew               q^H (c - c^H) q over w(i) + w(j)
struct InEigenbasis : Plain {
  enum { kQ, kValues, kInput, kOfValues, kWork, kLine, kSlots };
  enum { kSkew = Eigh::kExponential + 1 };

  // In epsilons of the largest value: a sum of two values that is no more than this may be zero.
  static constexpr int kSumInDoubt = 2;

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int n = form.n;
    switch (which) {
      case kQ:
        return {n, n, Part::whole, true};
      case kValues:
        return {1, n, Part::whole, true};
      case kInput:
        return {n, n};
      case kOfValues:
        return {form.kind <= Eigh::kVectors, n, Part::whole, true};
      case kWork:
        return {form.kind == Eigh::kOnlyValues ? 0 : n, n};
      default:
        return {form.kind == Eigh::kVectors || form.kind == Eigh::kExponential, n};
    }
  }
  static constexpr int cost(const Form& form) { return 3 * form.n * form.n * form.n; }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int n = form.n, kind = form.kind;
    const Matrix<W> q = slots[kQ], c = slots[kInput], work = slots[kWork];
    R size{};
    if (kind <= Eigh::kVectors) size = size_of(team, slots[kOfValues].transposed(), n, 1);
    if (kind == Eigh::kOnlyValues) {
      compose(team, q, slots[kOfValues], n, into_hermitian(c));
      return fill_where(team, size == R{}, c, n, n, W{});
    }
    size += size_of(team, c, n, n);
    team.sync();
    if (kind == Eigh::kVectors) {
      prepare_columns(team, n, slots);
    } else {
      multiply(team, n, n, n, Part::whole, c, q, into(work));
    }
    const Matrix<W> from = kind == Eigh::kVectors ? c : work, m = kind == Eigh::kVectors ? work : c;
    multiply(team, n, n, n, Part::whole, adjoint_of(q), from, into(m));
    kind == Eigh::kVectors ? divide_by_gaps(team, n, slots)
    : kind == kSkew        ? divide_by_sums(team, n, slots)
                           : weigh_by_slopes(team, form, slots);
    multiply(team, n, n, n, Part::whole, q, c, into(work));
    multiply(team, n, n, n, Part::lower, work, adjoint_of(q), [&](int i, int j, W entry) {
      W mirrored = kind == kSkew ? -conjugate(entry) : conjugate(entry);
      c(j, i) = mirrored;
      c(i, j) = i == j ? scaled(entry, half<W>()) + scaled(mirrored, half<W>()) : entry;
    });
    fill_where(team, size == R{}, c, n, n, W{});
  }

 private:
  template <class W>
  static PADDLE_OPS_FLAT Real<W> half() {
    return constant<Real<W>>(0.5);
  }

  // Calls visit(i, j, w(i), w(j)) for the lower triangle.
  template <class Team, class W, class Visit>
  static PADDLE_OPS_FLAT void for_each_pair(Team& team, int n, const Matrix<W>* slots,
                                            Visit visit) {
    const auto value = [&](int i) { return real_part(slots[kValues](0, i)); };
    team.share(
        0, n, [&](int i) { team.loop(0, i + 1, [&](int j) { visit(i, j, value(i), value(j)); }); });
  }

  // Notes which vectors the loss uses.
  template <class Team, class W>
  static PADDLE_OPS_FLAT void prepare_columns(Team& team, int n, const Matrix<W>* slots) {
    const Matrix<W> q = slots[kQ], c = slots[kInput];
    team.share(0, n, [&](int j) {
      slots[kLine](0, j) = from_real<W>(size_of_column(team, c, n, j));
      if constexpr (kIsComplex<W>) untwist(team, c, q, n, j, twist_of(team, c, q, n, j));
    });
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void divide_by_gaps(Team& team, int n, const Matrix<W>* slots) {
    using R = Real<W>;
    const Matrix<W> m = slots[kWork], sizes = slots[kLine];
    for_each_pair(team, n, slots, [&](int i, int j, R a, R b) {
      if (i == j) return void(slots[kInput](i, i) = slots[kOfValues](0, i));
      const auto is_unused = real_part(sizes(0, i) + sizes(0, j)) == R{};
      W skew = scaled(m(i, j) - conjugate(m(j, i)), constant<R>(0.25));
      into_hermitian(slots[kInput])(
          i, j, quotient_unless(is_unused, skew, b * half<W>() - a * half<W>()));
    });
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void divide_by_sums(Team& team, int n, const Matrix<W>* slots) {
    using R = Real<W>;
    const Matrix<W> m = slots[kInput];
    const R doubt =
        real_part(slots[kValues](0, 0)) * constant<R>(kSumInDoubt * FloatLimits<R>::epsilon() / 2);
    for_each_pair(team, n, slots, [&](int i, int j, R a, R b) {
      if (i == j && !kIsComplex<W>) return void(m(i, i) = W{});
      const R mean = a * half<W>() + b * half<W>();
      W entry = quotient_unless(R{} < R{}, scaled(m(i, j) - conjugate(m(j, i)), half<W>()),
                                select(mean > doubt, mean, R{}));
      m(j, i) = -conjugate(entry), m(i, j) = entry;
    });
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void weigh_by_slopes(Team& team, const Form& form,
                                              const Matrix<W>* slots) {
    using R = Real<W>;
    const int n = form.n, kind = form.kind;
    const Matrix<W> m = slots[kInput], line = slots[kLine];
    if (kind == Eigh::kExponential) {
      team.share(0, n, [&](int j) {
        line(0, j) = from_real<W>(exponential_of(real_part(slots[kValues](0, j))));
      });
      team.sync();
    }
    for_each_pair(team, n, slots, [&](int i, int j, R a, R b) {
      W entry = scaled(m(i, j) + conjugate(m(j, i)), half<W>());
      if (kind == Eigh::kExponential) {
        entry =
            scaled(entry, slope_of_exponential(a, b, real_part(line(0, i)), real_part(line(0, j))));
      } else {
        // The slope of the root, and then that of the function of the root.
        const R of_root = reciprocal(a + b);
        entry = scaled(entry, of_root + nan_unless_finite(of_root));
        if (kind == Eigh::kInverseRoot) entry = scaled(scaled(entry, -1 / a), 1 / b);
        if (kind == Eigh::kLogarithm) entry = scaled(entry, 2 * slope_of_logarithm(a, b));
      }
      into_hermitian(m)(i, j, entry);
    });
  }
};

}  // namespace paddle_ops::linalg
