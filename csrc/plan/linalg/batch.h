// A batch of independent problems, each with a few small matrices as inputs and results.
#pragma once

#include "core/axes.h"
#include "core/dtype.h"

namespace paddle_ops::linalg {

constexpr int kMostTensors = 6;  // of inputs, and of results

// What a tensor holds: the job's dtype, the float32 that a 16-bit job computes in, the real parts
// of a complex job's numbers, or int32.
enum class Element { stored, computed, real, index };

// One tensor's matrices. Strides count elements.
template <class Pointer>
struct MatrixBatch {
  Pointer data = nullptr;
  int64_t rows = 1, columns = 1, row_stride = 0, column_stride = 0;
  Element element = Element::stored;
  bool conjugate = false;  // memory holds the conjugates

  // Whether neighbours in a row lie closer together than those in a column.
  bool is_row_major() const { return rows == 1 || (columns > 1 && column_stride <= row_stride); }

  // Whether each matrix is one run of memory.
  bool is_compact() const {
    const bool by_rows = is_row_major();
    return (rows == 1 || row_stride == (by_rows ? columns : 1)) &&
           (columns == 1 || column_stride == (by_rows ? 1 : rows));
  }
};

// What becomes of a matrix that is singular, indefinite or not finite.
enum Failure {
  kSpoil,      // its results are NaN
  kKeepZeros,  // the same, but a right-hand side of zeros gives zeros, as derivatives need
  kReport,     // as in LAPACK: `info` numbers the first bad pivot, and nothing is hidden or scaled
  kDoubt,      // the same, but `info` is -1 wherever other rounding might give a bad pivot
};

// What all the problems of a job have in common. The first matrix is m by n. Each algorithm says
// what the other fields mean to it. They are ints, so that they can be a CUDA kernel's constants.
struct Form {
  int m = 0, n = 0, k = 0, kind = 0, extra = 0, failure = kSpoil;
};

struct BatchJob {
  DType dtype;
  AxesOf<2 * kMostTensors, 10> batch;  // the strides of the inputs, and then those of the results
  MatrixBatch<const void*> inputs[kMostTensors];
  MatrixBatch<void*> results[kMostTensors];
  Form form = {};
  bool is_specialised = false;  // on a GPU: it gets a kernel compiled for its form and layouts
};

}  // namespace paddle_ops::linalg
