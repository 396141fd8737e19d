// Small matrices go through the driver, and those that the careful kernel must redo get a value of
// NaN. The algorithm marks most of them itself.
#pragma once

#include "cuda/linalg/driver.cuh"
#include "math/linalg/matrices.h"
#include "math/linalg/small_lu.h"

namespace paddle_ops::cuda {

// The whole team shares the search, since one thread could take longer than the rest of the launch.
template <class A>
struct MarkRepeatedRows {
  linalg::Matrices<A> io;

#ifdef __CUDACC__
  template <class Offsets>
  __device__ __forceinline__ void operator()(int64_t matrix, const Offsets& offsets, int member,
                                             int members) const {
    mark(matrix, offsets[linalg::SmallLu::kMatrix], member, members);
  }

  __device__ __noinline__ void mark(int64_t matrix, int64_t offset, int member, int members) const {
    if (io.may_repeat_a_row(offset, member, members))
      io.write_zero_or_nan(matrix, not_a_number<A>());
  }
#endif
};

}  // namespace paddle_ops::cuda
