// The N rows of an elimination, in the registers of a team of Size threads. It does the same
// arithmetic as RowsInPlace, in math/linalg/elimination.h, and gives the same bits.
//
// A member holds whole rows, and they never move: a label says which row each now is. Every step
// shifts their entries left by one, so the pivot's column is always the first. The loop over the
// steps thus indexes no register, and need not be unrolled.
#pragma once

#include "cuda/values.cuh"
#include "math/linalg/elimination.h"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

template <class Team, class A, int N, int Size>
class RowsInRegisters {
  using Goal = linalg::Goal;
  using Index = BitsOf<Real<A>>;
  static constexpr int kOwn = ceil_div(N, Size), kNoRow = -1;

 public:
  __device__ __forceinline__ RowsInRegisters(Team& team, linalg::Matrix<A> a, int, Goal goal)
      : team_(team), a_(a), goal_(goal) {
    unroll<kOwn>([&](int r) { labels_[r] = exists(r) ? origin(r) : kNoRow; });
    load();
  }

  __device__ __forceinline__ A bring_up_pivot(int k, Index& from) {
    Index best = -1;
    unroll<kOwn>([&](int r) {
      if (labels_[r] >= k) best = std::max(best, linalg::pivot_key(rows_[r][0], labels_[r]));
    });
    const Index key = team_.largest(best);
    from = linalg::row_of_key(key);
    const int first_of_team = threadIdx.x % kWarp / Size * Size;
    holder_ = __ffs(__ballot_sync(kWholeWarp, best == key) >> first_of_team) - 1;
    unroll<kOwn>([&](int r) {
      labels_[r] = labels_[r] == int(from) ? k : labels_[r] == k ? int(from) : labels_[r];
    });
    return in_pivot_row(k, 0);
  }

  __device__ __forceinline__ void clear_column(int k, Index, A pivot) {
    constexpr int between_exits = N > 32 ? 8 : 4;
    const bool inverts = goal_ == Goal::inverse;
    const linalg::Division<Team, A> by_pivot(pivot);
    A factors[kOwn], finished[kOwn];
    unroll<kOwn>([&](int r) {
      const bool changes = inverts ? labels_[r] != k : labels_[r] > k;
      const A multiple = by_pivot(rows_[r][0]);
      factors[r] = select(changes || goal_ == Goal::pivots, -multiple, A{});
      finished[r] = select(changes, multiple, inverts ? constant<A>(-1) : rows_[r][0]);
      if (goal_ == Goal::factors && exists(r)) a_(origin(r), k) = finished[r];
    });
#pragma unroll
    for (int j = 1; j < N; ++j) {
      if (!inverts && j % between_exits == 1 && j >= N - k) break;
      const A entry = in_pivot_row(k, j);
      unroll<kOwn>([&](int r) { rows_[r][j - 1] = multiply_add(factors[r], entry, rows_[r][j]); });
    }
    if (inverts) unroll<kOwn>([&](int r) { rows_[r][N - 1] = finished[r]; });
  }

  // A column of the inverse belongs where the row of its step came from.
  template <class ScalerFor>
  __device__ __forceinline__ void finish(linalg::Matrix<A> pivots, ScalerFor scaler_for) {
    if (goal_ == Goal::pivots) return;
    const bool inverts = goal_ == Goal::inverse;
    int* const origins = reinterpret_cast<int*>(pivots.data);
    if (!inverts) load();
    team_.sync();
    unroll<kOwn>([&](int r) {
      if (inverts && exists(r)) origins[labels_[r]] = origin(r);
    });
    team_.sync();
    unroll<kOwn>([&](int r) {
      if (!exists(r)) return;
      const auto scaled = scaler_for(labels_[r]);
#pragma unroll
      for (int j = 0; j < N; ++j) rows_[r][j] = scaled(rows_[r][j]);
    });
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const int column = inverts ? origins[j] : j;
      unroll<kOwn>([&](int r) {
        if (exists(r)) a_(labels_[r], column) = rows_[r][j];
      });
    }
    team_.sync();
  }

 private:
  __device__ __forceinline__ int origin(int r) const { return team_.member + r * Size; }
  __device__ __forceinline__ bool exists(int r) const {
    return (r + 1) * Size <= N || origin(r) < N;
  }

  __device__ __forceinline__ void load() {
#pragma unroll
    for (int j = 0; j < N; ++j)
      unroll<kOwn>([&](int r) { rows_[r][j] = exists(r) ? a_(origin(r), j) : A{}; });
  }

  __device__ __forceinline__ A in_pivot_row(int k, int j) const {
    A entry = rows_[0][j];
#pragma unroll
    for (int r = 1; r < kOwn; ++r) entry = select(labels_[r] == k, rows_[r][j], entry);
    return from_lane(entry, holder_, Size);
  }

  Team& team_;
  linalg::Matrix<A> a_;
  Goal goal_;
  A rows_[kOwn][N];
  int labels_[kOwn], holder_;
};

#endif

}  // namespace paddle_ops::cuda
