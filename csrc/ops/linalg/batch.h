// Running a family of kernels that takes a BatchJob: any inputs and results, one problem at a time.
#pragma once

#include "ops/kernels.h"
#include "ops/linalg/operator.h"

namespace paddle_ops::linalg {

// Null if the family has no kernels for the problem's device and dtype.
inline const Kernels* kernels_for(const Family<Kernels>& family, const Problem& problem) {
  return family.on(problem.inputs[0].device(), *kernel_dtype(problem.inputs[0].scalar_type()));
}

// Fills dense results from inputs with any strides. All of them have the problem's batch. False if
// a CUDA kernel was unavailable, and the results are untouched.
bool run_batch(const Kernels& kernels, const Problem& problem, at::TensorList inputs,
               at::TensorList results);

}  // namespace paddle_ops::linalg
