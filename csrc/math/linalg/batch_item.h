// One problem of a BatchJob, an element at a time.
#pragma once

#include "core/number.h"
#include "plan/linalg/batch.h"

namespace paddle_ops::linalg {

template <class T>
struct MatrixView {
  const T* data;
  int64_t row_stride, column_stride;

  PADDLE_OPS_INLINE T operator()(int64_t i, int64_t j) const {
    return data[i * row_stride + j * column_stride];
  }
};

struct BatchItem {
  const BatchJob& job;
  int64_t index;
  int64_t offsets[kMostTensors];

  template <class Offsets>
  PADDLE_OPS_INLINE BatchItem(const BatchJob& job, int64_t index, const Offsets& at)
      : job(job), index(index), offsets{at[0], at[1], at[2], at[3], at[4], at[5]} {}

  template <class T>
  PADDLE_OPS_INLINE MatrixView<T> input(int i) const {
    const auto& batch = job.inputs[i];
    return {static_cast<const T*>(batch.data) + offsets[i], batch.row_stride, batch.column_stride};
  }

  // Row by row. The results must be dense, in the batch's order.
  template <class T>
  PADDLE_OPS_INLINE T* result(int i) const {
    const auto& batch = job.results[i];
    return static_cast<T*>(batch.data) + index * batch.rows * batch.columns;
  }
};

}  // namespace paddle_ops::linalg
