// A batch of independent problems, each with a few small matrices as inputs and results.
#pragma once

#include "core/axes.h"
#include "core/dtype.h"

namespace paddle_ops::linalg {

constexpr int kMostTensors = 4;  // of inputs, and of results

// One tensor's matrices. Strides count elements.
template <class Pointer>
struct MatrixBatch {
  Pointer data;
  int64_t rows, columns, row_stride, column_stride;
};

struct BatchJob {
  DType dtype;                     // of the first input
  AxesOf<kMostTensors, 10> batch;  // where each problem's inputs start
  MatrixBatch<const void*> inputs[kMostTensors];
  MatrixBatch<void*> results[kMostTensors];  // dense, in the batch's order
};

}  // namespace paddle_ops::linalg
