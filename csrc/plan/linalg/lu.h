// The factorisation: the determinant of each square matrix of a batch, and its gradient.
//
// Our kernels run Gauss-Jordan elimination in place, and look for step k's pivot along row k.
// That is LU with partial pivoting of the transpose, so a caller who wants rows exchanged, as
// LAPACK does, passes the transpose. Without a gradient, the rows above the pivot are left alone,
// and the value has the same bits.
#pragma once

#include <string>

#include "core/axes.h"
#include "core/dtype.h"

namespace paddle_ops::linalg {

using Batch = AxesOf<1, 10>;

enum class Value { sign_and_logarithm, determinant };

// For a matrix x, the two inverses are inverse(x)^H, and say what a singular x gets instead. The
// last is the conjugate of the cofactor matrix.
enum class Gradient { none, inverse_or_zero, inverse_or_nan, cofactors };

// small: the driver, with one matrix to a CPU lane or to a few GPU threads.
// medium: one matrix at a time to a CPU thread, or in the shared memory of a GPU block.
enum class Kernel { small, medium, aten };

struct Plan {
  DType dtype;  // a float or complex type; not a 16-bit one if there is a gradient
  Value value;
  Gradient gradient;
  int64_t n, row_stride, column_stride;
  bool conjugate;  // x is the conjugate of what is stored
  Batch batch;
  Kernel kernel;
  bool transposes_gradient = false;
  bool takes_infinities = false;  // a real one then stands for a number too large to write
  bool is_specialised = false;    // see BatchJob
};

#ifndef __CUDACC_RTC__
inline std::string describe(const Plan& plan) {
  static constexpr const char* kKernels[] = {"small ", "medium ", "aten "};
  static constexpr const char* kGradients[] = {"", " with inverse", " with inverse",
                                               " with cofactors"};
  return kKernels[static_cast<int>(plan.kernel)] + std::string(info(plan.dtype).name) +
         " batch=" + std::to_string(plan.batch.count()) + " n=" + std::to_string(plan.n) +
         kGradients[static_cast<int>(plan.gradient)];
}
#endif

// Results are dense, in the batch's order. A singular matrix has sign 0 and logarithm -inf. One
// that holds a NaN or an infinity has NaN in every result.
struct Job {
  Plan plan;
  const void* x;
  void* value;  // the sign or the determinant
  void* logarithm;
  int64_t logarithm_stride;  // 2 among complex numbers
  void* gradient;
};

// A job whose LU is ATen's. The first kernel makes `factors` a dense copy of x, in the type
// of the arithmetic, with rows and columns scaled by powers of two. ATen factorises each
// transpose in place, and inverts it if there is a gradient. The second kernel finishes all
// results but the cofactors of singular matrices.
struct AtenJob {
  Job job;
  void* factors;
  int32_t* exponents;     // of each matrix's rows, and then of its columns
  const int32_t* pivots;  // as LAPACK numbers them
  const void* inverses;   // of the scaled matrices, row by row
};

}  // namespace paddle_ops::linalg
