// A GPU's Teams: a lone thread, or some neighbouring threads of a warp. See math/linalg/team.h.
#pragma once

#include "cuda/linalg/division.cuh"
#include "math/linalg/elimination.h"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

struct TeamArithmetic {
  static __device__ __forceinline__ bool any(bool flag) { return flag; }
  template <class A>
  static __device__ __forceinline__ A multiply_add(A a, A b, A c) {
    return cuda::multiply_add(a, b, c);
  }
  // Refining would turn an infinite quotient into NaN.
  template <class A>
  static __device__ __forceinline__ A divide(A value, A by, A inverse) {
    const A refined = divided_by_inverse(value, by, inverse);
    return kIsComplex<A> || refined == refined ? refined : value * inverse;
  }
};

// Every loop is unrolled, and no index depends on data, so that its matrices can be registers.
template <class A>
struct LoneThread : TeamArithmetic {
  using Rows = linalg::RowsInPlace<LoneThread, A>;
  static constexpr bool kIsAlone = true;

  template <class Visit>
  static __device__ __forceinline__ void loop(int first, int last, Visit visit) {
#pragma unroll
    for (int i = first; i < last; ++i) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void share(int first, int last, Visit visit) {
    loop(first, last, visit);
  }
  template <class Visit>
  static __device__ __forceinline__ void steps(int count, Visit visit) {
    loop(0, count, visit);
  }
  template <class Visit>
  static __device__ __forceinline__ void runs(int first, int last, Visit visit) {
    loop(first, last, [&](int i) { visit(i, std::integral_constant<int, 1>{}); });
  }
  template <class Visit>
  static __device__ __forceinline__ void share_runs(int first, int last, Visit visit) {
    runs(first, last, visit);
  }
  template <class Index, class Visit>
  static __device__ __forceinline__ void choices(Index index, int first, int last, Visit visit) {
    loop(first, last, [&](int i) { visit(i, int(index) == i); });
  }
  static __device__ __forceinline__ void sync() {}
  template <class V>
  static __device__ __forceinline__ V sum(V value) {
    return value;
  }
  template <class V>
  static __device__ __forceinline__ V largest(V value) {
    return value;
  }
};

// The N rows of an elimination, in the registers of a team of Size threads. A member holds whole
// rows, and they never move: each has a label that says which row it now is.
template <class Team, class A, int N, int Size>
class RowsInRegisters {
  using Index = BitsOf<Real<A>>;
  static constexpr int kOwn = ceil_div(N, Size);

 public:
  __device__ __forceinline__ RowsInRegisters(Team& team, linalg::Matrix<A> a, int,
                                             linalg::Goal goal)
      : team_(team), a_(a), goal_(goal) {
#pragma unroll
    for (int r = 0; r < kOwn; ++r) {
      const int row = team.member + r * Size;
      labels_[r] = (r + 1) * Size <= N || row < N ? row : kNoRow;
#pragma unroll
      for (int j = 0; j < N; ++j) rows_[r][j] = a(std::min(row, N - 1), j);
    }
  }

  template <class Step>
  __device__ __forceinline__ void for_each_step(Step step) {
#pragma unroll
    for (int k = 0; k < N; ++k) step(k);
    if (goal_ == linalg::Goal::pivots) return;
    team_.sync();
#pragma unroll
    for (int r = 0; r < kOwn; ++r) {
      if (labels_[r] == kNoRow) continue;
#pragma unroll
      for (int j = 0; j < N; ++j) a_(labels_[r], j) = rows_[r][j];
    }
    team_.sync();
  }

  __device__ __forceinline__ A bring_up_pivot(int k, Index& from) {
    Index best = -1;
#pragma unroll
    for (int r = 0; r < kOwn; ++r)
      if (labels_[r] >= k) best = std::max(best, linalg::pivot_key(rows_[r][k], labels_[r]));
    const Index key = team_.largest(best);
    from = linalg::row_of_key(key);
    const int first_of_team = threadIdx.x % kWarp - team_.member;
    holder_ = __ffs(__ballot_sync(kWholeWarp, best == key) >> first_of_team) - 1;
#pragma unroll
    for (int r = 0; r < kOwn; ++r)
      labels_[r] = labels_[r] == int(from) ? k : labels_[r] == k ? int(from) : labels_[r];
    return in_pivot_row(k, k);
  }

  __device__ __forceinline__ void clear_column(int k, Index, A pivot) {
    const linalg::Division<Team, A> by_pivot(pivot);
    const bool inverts = goal_ == linalg::Goal::inverse;
    A factors[kOwn];
#pragma unroll
    for (int r = 0; r < kOwn; ++r) {
      const bool changes = inverts ? labels_[r] != k : labels_[r] > k;
      const A multiple = by_pivot(rows_[r][k]);
      factors[r] = select(changes, -multiple, A{});
      rows_[r][k] = select(changes, multiple, inverts ? constant<A>(-1) : rows_[r][k]);
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j == k || (j < k && !inverts)) continue;
      const A entry = in_pivot_row(k, j);
#pragma unroll
      for (int r = 0; r < kOwn; ++r) rows_[r][j] = multiply_add(factors[r], entry, rows_[r][j]);
    }
  }

 private:
  static constexpr int kNoRow = -1;

  __device__ __forceinline__ A in_pivot_row(int k, int j) const {
    A entry = rows_[0][j];
#pragma unroll
    for (int r = 1; r < kOwn; ++r) entry = select(labels_[r] == k, rows_[r][j], entry);
    return from_lane(entry, holder_, Size);
  }

  Team& team_;
  linalg::Matrix<A> a_;
  linalg::Goal goal_;
  A rows_[kOwn][N];
  int labels_[kOwn], holder_;
};

// Its matrices are in shared memory. If HeldRows is not 0, an elimination has that many rows, and
// the team HeldSize members, which hold them in registers.
template <class A, int HeldRows = 0, int HeldSize = 1>
struct WarpTeam : TeamArithmetic {
  using Rows = std::conditional_t<HeldRows == 0, linalg::RowsInPlace<WarpTeam, A>,
                                  RowsInRegisters<WarpTeam, A, HeldRows, HeldSize>>;
  static constexpr bool kIsAlone = false;

  int member, size;

  template <class Visit>
  static __device__ __forceinline__ void loop(int first, int last, Visit visit) {
    for (int i = first; i < last; ++i) visit(i);
  }
  template <class Visit>
  __device__ __forceinline__ void share(int first, int last, Visit visit) const {
#pragma unroll 1
    for (int i = first + member; i < last; i += size) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void steps(int count, Visit visit) {
#pragma unroll 1
    for (int i = 0; i < count; ++i) visit(i);
  }
  template <class Visit>
  static __device__ __forceinline__ void runs(int first, int last, Visit visit) {
#pragma unroll 1
    for (; first + 4 <= last; first += 4) visit(first, std::integral_constant<int, 4>{});
#pragma unroll 1
    for (; first < last; ++first) visit(first, std::integral_constant<int, 1>{});
  }
  template <class Visit>
  __device__ __forceinline__ void share_runs(int first, int last, Visit visit) const {
    share(first, last, [&](int i) { visit(i, std::integral_constant<int, 1>{}); });
  }
  template <class Index, class Visit>
  static __device__ __forceinline__ void choices(Index index, int first, int last, Visit visit) {
    if (index >= first && index < last) visit(int(index), true);
  }
  static __device__ __forceinline__ void sync() { __syncwarp(); }
  template <class V>
  __device__ __forceinline__ V sum(V value) const {
    for (int distance = size / 2; distance > 0; distance /= 2) value += exchange(value, distance);
    return value;
  }
  template <class V>
  __device__ __forceinline__ V largest(V value) const {
    for (int distance = size / 2; distance > 0; distance /= 2)
      value = std::max(value, exchange(value, distance));
    return value;
  }
};

#endif

}  // namespace paddle_ops::cuda
