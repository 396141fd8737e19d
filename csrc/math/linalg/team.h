// How an algorithm on small matrices is written, once for every back end.
//
// An Algorithm is a struct that works in place on a few matrices, its slots:
//   kSlots                   how many there are
//   slot(form, i)            the shape of each
//   run(team, form, slots)   the work
//   cost(form)               roughly its multiply-adds
// and whichever members of Plain, its base, are not true of it.
// A back end's driver fills slot i from the job's input i, if there is one, calls run(), and copies
// slot i to result i, if there is one. Any other slot is scratch. A flagged problem goes to the
// driver's review. If there is none, its slots are filled again, and it gets a second try.
//
// A number, W, is a vector with one problem in each lane on the CPU, and a plain number on a GPU.
// So an algorithm never branches on its data, except to skip work that would change no lane.
//
// A Team is the threads, or members, that share one problem. On the CPU it has one member.
//   loop(first, last, f)        every member calls f(i) for each i from `first` up to `last`
//   steps(count, f)             the same from 0, for an algorithm's outermost loop
//   share(first, last, f)       one member calls f(i) for each i; the same one for the same range
//   runs(...), share_runs(...)  as loop and share, with f(i, count) for a few at a time
//   choices(index, first, last, f)   calls f(i, index == i) for at least the i that `index` holds
//   sync()                      waits until the members can read what the others have written
//   sum(value), largest(value)  over the members
//   any(mask)                   over one member's lanes
//   anyone(mask)                the same, and over all the threads that must keep in step
//   multiply_add(a, b, c)       a * b + c
//   divide(value, by, inverse)  value / by, given 1 / by; exact if the quotient is representable
//   root(x), inverse_root(x)    sqrt(x) and 1 / sqrt(x) of a normal number, to about an epsilon
//   is_second_try               a mask
//   kIsAlone                    whether it has one member
//   Rows                        how it holds the rows of an elimination; see elimination.h
// Every member must reach sync, sum, largest and anyone together.
//
// A local W is not declared const: GCC would then keep a complex one in memory.
#pragma once

#include "core/number.h"
#include "core/unroll.h"
#include "plan/linalg/slots.h"

namespace paddle_ops::linalg {

struct Plain {
  static constexpr bool kFlags = false;  // run() returns a mask of the problems to look at again
  static constexpr bool pivots(const Form&) { return false; }    // it calls eliminate()
  static constexpr bool iterates(const Form&) { return false; }  // it repeats until it converges
  static constexpr int busy_members(const Form&) { return 1 << 30; }  // any more would mostly wait
};

template <class W>
struct Matrix {
  W* data;
  int row_step, column_step;

  PADDLE_OPS_FLAT W& operator()(int i, int j) const { return data[i * row_step + j * column_step]; }
  PADDLE_OPS_FLAT Matrix transposed() const { return {data, column_step, row_step}; }
  PADDLE_OPS_FLAT Matrix from_row(int i) const {
    return {data + i * row_step, row_step, column_step};
  }
  // With its rows, or its columns, in the opposite order.
  PADDLE_OPS_FLAT Matrix upside_down(int rows) const {
    return {data + (rows - 1) * row_step, -row_step, column_step};
  }
  PADDLE_OPS_FLAT Matrix mirrored(int columns) const {
    return {data + (columns - 1) * column_step, row_step, -column_step};
  }
};

struct Range {
  int first, last;
};

template <class W>
PADDLE_OPS_FLAT W from_real(Real<W> value) {
  if constexpr (kIsComplex<W>) {
    return {value, Real<W>{}};
  } else {
    return value;
  }
}

// sum + |value|^2.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> add_square(Real<W> sum, W value) {
  if constexpr (kIsComplex<W>) sum = Team::multiply_add(value.im, value.im, sum);
  return Team::multiply_add(real_part(value), real_part(value), sum);
}

// |value|^2.
template <class Team, class W>
PADDLE_OPS_FLAT Real<W> square(W value) {
  if constexpr (kIsComplex<W>) {
    return Team::multiply_add(value.im, value.im, value.re * value.re);
  } else {
    return value * value;
  }
}

// sum + factor * value.
template <class Team, class W>
PADDLE_OPS_FLAT W add_scaled(W sum, W value, Real<W> factor) {
  if constexpr (kIsComplex<W>) {
    return {Team::multiply_add(factor, value.re, sum.re),
            Team::multiply_add(factor, value.im, sum.im)};
  } else {
    return Team::multiply_add(factor, value, sum);
  }
}

// One member writes the value.
template <class Team, class W>
PADDLE_OPS_FLAT void put(Team& team, W& place, W value) {
  team.share(0, 1, [&](int) { place = value; });
}

// Calls visit(i, j) for each entry. A member gets whole rows.
template <class Team, class Visit>
PADDLE_OPS_FLAT void for_each_entry(Team& team, int rows, int columns, Visit visit) {
  team.share(0, rows, [&](int i) { team.loop(0, columns, [&](int j) { visit(i, j); }); });
}

// Calls add(sums, i) for each row. In a tall matrix, the rounding errors of equal terms would pile
// up. So its rows are added a few at a time, and those parts by Kahan's method.
template <class Team, class Sum, int Count, class Add>
PADDLE_OPS_FLAT void add_up_rows(Team& team, Range rows, Sum (&sums)[Count], Add add) {
  constexpr int kMostPlainRows = 32, kPart = 8;
  if (rows.last <= kMostPlainRows)
    return team.loop(rows.first, rows.last, [&](int i) { add(sums, i); });
  Sum parts[Count] = {};
  for (int first = rows.first; first < rows.last; first += kPart) {
    if (first + kPart <= rows.last) {
      team.loop(0, kPart, [&](int i) { add(parts, first + i); });
    } else {
      for (int i = first; i < rows.last; ++i) add(parts, i);
    }
    // What a sum could not hold starts the next part.
    unroll<Count>([&](int r) {
      Sum total = sums[r] + parts[r];
      parts[r] = parts[r] - (total - sums[r]), sums[r] = total;
    });
  }
}

// For each item i, calls finish(i, start(i) + the sum of common(l) * own(i, l) over the terms l).
// The members share the items. A few sums run side by side, which saves loads and hides latency.
template <class Team, class Start, class Common, class Own, class Finish>
PADDLE_OPS_FLAT void for_each_sum(Team& team, Range items, Range terms, Start start, Common common,
                                  Own own, Finish finish) {
  team.share_runs(items.first, items.last, [&](int i, auto run) {
    constexpr int count = decltype(run)::value;
    std::decay_t<decltype(start(0))> sums[count];
    unroll<count>([&](int r) { sums[r] = start(i + r); });
    team.loop(terms.first, terms.last, [&](int l) {
      auto factor = common(l);
      unroll<count>([&](int r) { sums[r] = Team::multiply_add(factor, own(i + r, l), sums[r]); });
    });
    unroll<count>([&](int r) { finish(i + r, sums[r]); });
  });
}

// Calls finish(i, j, entry) for the entries of x y, or for those of its lower triangle. x and y are
// functions of a row and a column.
template <class Team, class X, class Y, class Finish>
PADDLE_OPS_FLAT void multiply(Team& team, int rows, int terms, int columns, Part part, X x, Y y,
                              Finish finish) {
  using W = std::decay_t<decltype(x(0, 0))>;
  team.sync();
  team.loop(0, columns, [&](int j) {
    for_each_sum(
        team, {part == Part::lower ? j : 0, rows}, {0, terms}, [](int) { return W{}; },
        [&](int l) { return y(l, j); }, x, [&](int i, W sum) { finish(i, j, sum); });
  });
  team.sync();
}

template <class W>
PADDLE_OPS_FLAT auto adjoint_of(Matrix<W> a) {
  return [a](int i, int j) { return conjugate(a(j, i)); };
}

// For `multiply`: these write an entry, or an entry of a Hermitian matrix and its mirror image.
template <class W>
PADDLE_OPS_FLAT auto into(Matrix<W> a) {
  return [a](int i, int j, W value) { a(i, j) = value; };
}
template <class W>
PADDLE_OPS_FLAT auto into_hermitian(Matrix<W> a) {
  return [a](int i, int j, W value) {
    a(j, i) = conjugate(value);
    a(i, j) = i == j ? from_real<W>(real_part(value)) : value;
  };
}

// Makes a matrix Hermitian, from its lower triangle.
template <class Team, class W>
PADDLE_OPS_FLAT void mirror_lower(Team& team, Matrix<W> a, int n) {
  team.sync();
  team.share(0, n,
             [&](int i) { team.loop(0, i + 1, [&](int j) { into_hermitian(a)(i, j, a(i, j)); }); });
  team.sync();
}

// Sets every entry to `value` in the lanes of `mask`.
template <class Team, class W, class Mask>
PADDLE_OPS_FLAT void fill_where(Team& team, Mask mask, Matrix<W> a, int rows, int columns,
                                W value) {
  team.sync();
  if (team.any(mask))
    for_each_entry(team, rows, columns,
                   [&](int i, int j) { a(i, j) = select(mask, value, a(i, j)); });
}

}  // namespace paddle_ops::linalg
