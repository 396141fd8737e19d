// A stack of matrices whose rows and columns may each span several strided axes. Tables of offsets
// describe it, so that the loops over it need no index arithmetic.
#pragma once

#include "cpu/simd/vec.h"

namespace paddle_ops::cpu {

// The longest table. Processors with AVX-512 have the caches for larger blocks.
constexpr int64_t kMostSteps = isa::kVectorBytes == 64 ? 512 : 256;

// Step i lies at[i] elements from the start. The steps come in contiguous runs of `run`.
struct Steps {
  const int64_t* at;
  int64_t count, run;

  int64_t last() const { return at[count - 1]; }
};

// Element (b, i, j) is start[matrices.at[b] + rows.at[i] + columns.at[j]].
template <class T>
struct Stack {
  T* start;
  Steps matrices, rows, columns;
  bool has_slack;  // a whole vector may be read or written at the end of a row

  T* row(int64_t b, int64_t i) const { return start + matrices.at[b] + rows.at[i]; }

  Stack transposed() const { return {start, matrices, columns, rows, has_slack}; }
  Stack<const T> read_only() const { return {start, matrices, rows, columns, has_slack}; }

  // From the start of a run.
  Stack some_columns(int64_t first, int64_t count) const {
    return {start,
            matrices,
            rows,
            {columns.at + first, count, std::min(columns.run, count)},
            has_slack};
  }
};

// Hides how a pointer was computed. The compiler would otherwise add up its terms again at each
// use, or keep a register for each of them.
template <class T>
PADDLE_OPS_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

}  // namespace paddle_ops::cpu
