// Moving a block's matrices between a tensor and shared memory.
#pragma once

#include "cuda/copies.cuh"
#include "math/linalg/team.h"
#include "plan/linalg/teams.h"

namespace paddle_ops::cuda {

#ifdef __CUDACC__

// One tensor of the job, and its slot in the block's shared memory. T is the job's dtype.
template <class T, int Unroll>
struct Transfer {
  using A = Acc<T>;

  linalg::Traffic traffic;
  linalg::Slot slot;
  A* shared;
  int row_step, problem_step;
  int problems, threads;   // of a full block
  int64_t first;           // the block's first problem
  int count;               // and how many it has
  const int64_t* offsets;  // of each of them, unless the tensor is dense
  unsigned thread;

  // The entries have arrived after finish_fetches() and a barrier.
  __device__ __forceinline__ void start_reading(const linalg::MatrixBatch<const void*>& x) const {
    with_element([&](auto element) {
      using Stored = decltype(element);
      walk(x, slot.rows, slot.part, [&](A* to, int64_t offset) {
        const Stored* const from = static_cast<const Stored*>(x.data) + offset;
        if constexpr (std::is_same_v<Stored, A>) {
#if __CUDA_ARCH__ >= 800
          if (!traffic.conjugate()) return start_fetch_or_clear<1, true>(to, from, true);
#endif
          *to = conjugate_if(traffic.conjugate(), *from);
        } else {
          *to = linalg::from_real<A>(Real<A>(widen(*from)));
        }
      });
    });
  }

  __device__ __forceinline__ void write(const linalg::MatrixBatch<void*>& x) const {
    with_element([&](auto element) {
      using Stored = decltype(element);
      walk(x, slot.rows - slot.spare_rows, linalg::Part::whole, [&](const A* from, int64_t offset) {
        Stored& to = static_cast<Stored*>(x.data)[offset];
        if constexpr (std::is_same_v<Acc<Stored>, A>) {
          to = narrow<Stored>(conjugate_if(traffic.conjugate(), *from));
        } else {
          to = Stored(real_part(*from));
        }
      });
    });
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void with_element(Visit visit) const {
    const linalg::Element element = traffic.element();
    if (element == linalg::Element::index) return visit(int32_t{});
    if constexpr (kIsComplex<T>) {
      if (element == linalg::Element::real) return visit(Real<T>{});
    } else if constexpr (!std::is_same_v<T, A>) {
      if (element == linalg::Element::computed) return visit(A{});
    }
    visit(T{});
  }

  // Calls visit(place in shared memory, offset in x) for this thread's share of the entries.
  template <class Pointer, class Visit>
  __device__ __forceinline__ void walk(const linalg::MatrixBatch<Pointer>& x, int rows,
                                       linalg::Part part, Visit visit) const {
    using namespace linalg;
    const int columns = slot.columns, size = rows * columns;
    const bool by_problems = traffic.walk() == kProblems;
    const bool by_columns = traffic.walk() == kDenseColumns || traffic.walk() == kColumns;
    // A line is a row or a column, whichever is contiguous.
    const int length = by_columns ? rows : columns, lines = by_columns ? columns : rows;
    // Skipping part of a short line would save no traffic.
    const Slot needed{0, 0, length * sizeof(T) > 32 || by_problems ? part : Part::whole};
    const int end = by_problems ? problems * size : count * size;
    const int64_t start = first * size + thread;
#pragma unroll(Unroll)
    for (int done = 0; done < (Unroll > 1 ? problems * size : end); done += threads) {
      const int e = done + thread;
      const int p = by_problems ? e & (problems - 1) : quotient(e, size);
      const int entry = by_problems ? quotient(e, problems) : e - p * size;
      const int line = by_problems ? quotient(entry, length) : quotient(e, length) - p * lines;
      const int along = entry - line * length;
      const int i = by_columns ? along : line, j = by_columns ? line : along;
      if (e >= end || (by_problems && p >= count) || !needed.reads(i, j)) continue;
      const int place = !by_columns && row_step == columns ? entry : i * row_step + j;
      visit(
          shared + (p * problem_step + place),
          traffic.is_dense() ? start + done : offsets[p] + i * x.row_stride + j * x.column_stride);
    }
  }

  // By one multiplication, which is exact for numbers as small as a block's.
  static __device__ __forceinline__ int quotient(int dividend, int divisor) {
    if ((divisor & (divisor - 1)) == 0) return dividend >> (__ffs(divisor) - 1);
    return __umulhi(dividend, ~0u / divisor + 1);
  }
};

#endif

}  // namespace paddle_ops::cuda
