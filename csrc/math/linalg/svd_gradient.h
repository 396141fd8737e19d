// The gradient of the singular value decomposition of a square or tall matrix.
#pragma once

#include "math/linalg/spectrum.h"

namespace paddle_ops::linalg {

// The cotangent gu becomes (u c + (gu - u a) inverse(s)) v^H, where a = u^H gu and b = v^H gv.
// With a' = a - a^H and b' = b - b^H, the diagonal of c is gs + i Im(a) / s, and the rest is
//   c(i, j) = (a' + b') / 2 (s(j) - s(i)) + (a' - b') / 2 (s(j) + s(i)).
// A term is left out if it is made of vectors that the loss does not use.
//
// The slots of v and gv hold their transposes. With form.k = 0, gu and gv are zero and are not
// read.
struct SvdGradient : Plain {
  enum { kU, kValues, kV, kOfU, kOfValues, kOfV, kSquare, kTall, kSizes, kSlots };

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    const int m = form.m, n = form.n, uses_vectors = form.k > 0;
    switch (which) {
      case kU:
        return {m, n, Part::whole, true};
      case kValues:
      case kOfValues:
        return {1, n, Part::whole, true};
      case kV:
        return {n, n, Part::whole, true};
      case kOfU:
        return {m, n};
      case kTall:
        return {uses_vectors * m, n};
      case kSizes:
        return {uses_vectors * 2, n};
      default:
        return {uses_vectors * n, n};
    }
  }
  static constexpr int cost(const Form& form) { return 4 * form.m * form.n * form.n; }

  template <class Team, class W>
  static PADDLE_OPS_FLAT void run(Team& team, const Form& form, const Matrix<W>* slots) {
    using R = Real<W>;
    const int m = form.m, n = form.n;
    const Matrix<W> u = slots[kU], v = slots[kV].transposed(), gs = slots[kOfValues];
    const Matrix<W> gu = slots[kOfU], gv = slots[kOfV].transposed();
    const Matrix<W> a = slots[kSquare], tall = slots[kTall], sizes = slots[kSizes];
    R size = size_of(team, gs.transposed(), n, 1);
    if (form.k == 0) {
      multiply(
          team, m, n, n, Part::whole, u,
          [&](int l, int j) { return scaled(conjugate(v(j, l)), real_part(gs(0, l))); }, into(gu));
      return fill_where(team, size == R{}, gu, m, n, W{});
    }
    team.share(0, n, [&](int j) {
      sizes(0, j) = from_real<W>(size_of_column(team, gu, m, j));
      sizes(1, j) = sizes(0, j) + from_real<W>(size_of_column(team, gv, n, j));
      if constexpr (kIsComplex<W>)
        untwist(team, gv, v, n, j, twist_of(team, gu, u, m, j) + twist_of(team, gv, v, n, j));
    });
    multiply(team, n, m, n, Part::whole, adjoint_of(u), gu, into(a));
    multiply(team, n, n, n, Part::whole, adjoint_of(v), gv, into(tall));
    size += size_of(team, sizes.from_row(1).transposed(), n, 1);
    find_core(team, n, slots, gv);
    if (m > n)
      multiply(team, m, n, n, Part::whole, u, a, [&](int i, int j, W along) {
        gu(i, j) = quotient_unless(real_part(sizes(0, j)) == R{}, gu(i, j) - along,
                                   real_part(slots[kValues](0, j)));
      });
    multiply(team, m, n, n, Part::whole, u, gv,
             [&](int i, int j, W entry) { tall(i, j) = m > n ? entry + gu(i, j) : entry; });
    multiply(team, m, n, n, Part::whole, tall, adjoint_of(v), into(gu));
    fill_where(team, size == R{}, gu, m, n, W{});
  }

 private:
  template <class Team, class W>
  static PADDLE_OPS_FLAT void find_core(Team& team, int n, const Matrix<W>* slots, Matrix<W> c) {
    using R = Real<W>;
    const Matrix<W> a = slots[kSquare], b = slots[kTall], sizes = slots[kSizes];
    const auto half = [&](int i) { return real_part(slots[kValues](0, i)) * constant<R>(0.5); };
    team.share(0, n, [&](int i) {
      c(i, i) = slots[kOfValues](0, i);
      if constexpr (kIsComplex<W>)
        c(i, i).im = quotient_unless(sizes(0, i).re == R{}, a(i, i).im, slots[kValues](0, i).re);
      team.loop(0, i, [&](int j) {
        const auto is_unused = real_part(sizes(1, i) + sizes(1, j)) == R{};
        W of_u = scaled(a(i, j) - conjugate(a(j, i)), constant<R>(0.25));
        W of_v = scaled(b(i, j) - conjugate(b(j, i)), constant<R>(0.25));
        W hermitian = quotient_unless(is_unused, of_u + of_v, half(j) - half(i));
        W skew = quotient_unless(is_unused, of_u - of_v, half(j) + half(i));
        c(i, j) = hermitian + skew, c(j, i) = conjugate(hermitian - skew);
      });
    });
  }
};

}  // namespace paddle_ops::linalg
