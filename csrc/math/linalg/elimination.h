// Gaussian elimination with partial pivoting, which determinants, inverses and solves share.
#pragma once

#include "math/linalg/ranges.h"

namespace paddle_ops::linalg {

// What an elimination leaves in its matrix: nothing of use; L and U, as LAPACK does; or, by
// Gauss-Jordan, the inverse.
enum class Goal { pivots, factors, inverse };

// An entry's magnitude, with its row in the last bits, so that one search finds both. Of equal
// entries, the first has the largest key.
template <class W>
PADDLE_OPS_FLAT BitsOf<Real<W>> pivot_key(W entry, int row) {
  return (bit_cast<BitsOf<Real<W>>>(magnitude(entry)) | (kMostPivots - 1)) - row;
}
template <class Index>
PADDLE_OPS_FLAT Index row_of_key(Index key) {
  return ~key & (kMostPivots - 1);
}

// Exchanges row k with row `other`, which is k or among `others`, in some columns.
template <class Team, class W, class Index>
PADDLE_OPS_FLAT void exchange_rows(Team& team, Matrix<W> a, int k, Index other, Range others,
                                   Range columns) {
  team.share_runs(columns.first, columns.last, [&](int j, auto run) {
    constexpr int count = decltype(run)::value;
    W held[count];
    unroll<count>([&](int r) { held[r] = a(k, j + r); });
    team.choices(other, others.first, others.last, [&](int i, auto is_chosen) {
      unroll<count>([&](int r) {
        W entry = a(i, j + r);
        a(i, j + r) = select(is_chosen, held[r], entry);
        held[r] = select(is_chosen, entry, held[r]);
      });
    });
    unroll<count>([&](int r) { a(k, j + r) = held[r]; });
  });
}

// The row that step k exchanged with row k. `pivots` counts from 1, as LAPACK does.
template <class W>
PADDLE_OPS_FLAT BitsOf<Real<W>> exchanged_row(Matrix<W> pivots, int k) {
  return to_integer(real_part(pivots(0, k))) - 1;
}

// The operations of an elimination, on rows that stay in their matrix. A team of GPU threads
// may hold the rows in its registers instead.
template <class Team, class W>
class RowsInPlace {
 public:
  using Index = BitsOf<Real<W>>;

  PADDLE_OPS_FLAT RowsInPlace(Team& team, Matrix<W> a, int n, Goal goal)
      : team_(team), a_(a), n_(n), goal_(goal) {}

  // Of the rows from k on, the one with the largest entry in column k is to become row k. Returns
  // that entry, and sets `from` to where the row was.
  PADDLE_OPS_FLAT W bring_up_pivot(int k, Index& from) {
    W pivot = a_(k, k);
    Index best = pivot_key(pivot, k);
    team_.share(k + 1, n_, [&](int i) {
      const Index key = pivot_key(a_(i, k), i);
      pivot = select(key > best, a_(i, k), pivot);
      best = key > best ? key : best;
    });
    from = k + 1 < n_ ? row_of_key(team_.largest(best)) : Index{} + k;
    if constexpr (!Team::kIsAlone) pivot = a_(from, k);
    team_.sync();
    if (goal_ == Goal::factors) exchange_rows(team_, a_, k, from, {k + 1, n_}, {0, k});
    return pivot;
  }

  // Takes a multiple of row k from each row below it, and for an inverse from those above it too.
  // The multiples take the place of column k.
  // The two rows finish their exchange on the way, so that each entry is stored only once.
  PADDLE_OPS_FLAT void clear_column(int k, Index from, W pivot) {
    const bool inverts = goal_ == Goal::inverse;
    Division<Team, W> by_pivot(pivot);
    W first = a_(k, k);
    team_.share(k + 1, n_, [&](int i) { a_(i, k) = by_pivot(select(from == i, first, a_(i, k))); });
    if (inverts) team_.share(0, k, [&](int i) { a_(i, k) = by_pivot.roughly(a_(i, k)); });
    team_.sync();
    const auto update = [&](int j, auto run) {
      constexpr int count = decltype(run)::value;
      W displaced[count], lead[count];
      unroll<count>([&](int c) { displaced[c] = a_(k, j + c), lead[c] = a_(k, j + c); });
      team_.choices(from, k + 1, n_, [&](int i, auto is_chosen) {
        unroll<count>([&](int c) { lead[c] = select(is_chosen, a_(i, j + c), lead[c]); });
      });
      unroll<count>([&](int c) { a_(k, j + c) = lead[c]; });
      Index distance = from - k;
      team_.loop(k + 1, n_, [&](int i) {
        const auto is_chosen = (distance -= 1) == 0;
        W factor = -a_(i, k);
        unroll<count>([&](int c) {
          W& entry = a_(i, j + c);
          entry = Team::multiply_add(factor, lead[c], select(is_chosen, displaced[c], entry));
        });
      });
      team_.loop(0, inverts ? k : 0, [&](int i) {
        W factor = -a_(i, k);
        unroll<count>(
            [&](int c) { a_(i, j + c) = Team::multiply_add(factor, lead[c], a_(i, j + c)); });
      });
    };
    team_.share_runs(k + 1, n_, update);
    if (inverts) team_.share_runs(0, k, update);
    put(team_, a_(k, k), select(inverts, constant<W>(-1), pivot));
    team_.sync();
  }

  // An inverse has its rows scaled, and the exchanges of rows undone as exchanges of columns.
  template <class ScalerFor>
  PADDLE_OPS_FLAT void finish(Matrix<W> pivots, ScalerFor scaler_for) {
    if (goal_ != Goal::inverse) return;
    team_.share(0, n_, [&](int i) {
      auto scaled = scaler_for(i);
      team_.loop(0, n_, [&](int j) { a_(i, j) = scaled(a_(i, j)); });
    });
    team_.loop(1, n_, [&](int back) {
      const int k = n_ - 1 - back;
      exchange_rows(team_, a_.transposed(), k, exchanged_row(pivots, k), {k + 1, n_}, {0, n_});
    });
  }

 private:
  Team& team_;
  Matrix<W> a_;
  int n_;
  Goal goal_;
};

// Calls note(k, pivot, from) at each step, where `from` is the row that became row k.
//
// For factors, `pivots` gets those rows. For an inverse, it is two rows of scratch, and each entry
// goes through weigh(entry) after the last step.
template <class Team, class W, class Note, class Weigh>
PADDLE_OPS_FLAT void eliminate(Team& team, Matrix<W> a, Matrix<W> pivots, int n, Goal goal,
                               Note note, Weigh weigh) {
  const bool inverts = goal == Goal::inverse;
  typename Team::Rows rows(team, a, n, goal);
  team.steps(n, [&](int k) {
    BitsOf<Real<W>> from;
    W pivot = rows.bring_up_pivot(k, from);
    if (goal != Goal::pivots) put(team, pivots(0, k), from_real<W>(to_float<Real<W>>(from + 1)));
    if (inverts) put(team, pivots(1, k), pivot);
    note(k, pivot, from);
    rows.clear_column(k, from, pivot);
  });
  // Each row of an inverse still has to be divided by minus its pivot.
  rows.finish(pivots, [&](int i) {
    W inverse = inverts ? -reciprocal(pivots(1, i)) : W{};
    return [=](W entry) { return inverts ? weigh(entry * inverse) : entry; };
  });
}

}  // namespace paddle_ops::linalg
