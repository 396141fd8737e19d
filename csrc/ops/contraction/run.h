// The steps from tensors to a finished contraction. run.cpp puts them together.
#pragma once

#include "core/backend.h"
#include "ops/contraction/contraction.h"
#include "plan/contraction/plan.h"

namespace paddle_ops::contraction {

using at::Tensor;

// ---- run_problem.cpp

// A contraction's axes before they have roles. There may be more than a plan holds.
using AxisList = c10::SmallVector<Axis, 8>;

// Every axis longer than 1, with a stride of 0 in each tensor that does not have it.
AxisList list_axes(const char* op, const Equation& equation, const Tensor& x, const Tensor& y,
                   at::IntArrayRef shape);

// False if there are more axes than a plan holds.
bool pose(Problem& problem, const Equation& equation, const AxisList& axes, const Tensor& x,
          const Tensor& y, c10::Device device, double alpha = 1);

// The tensor that plays the part of `which` (kX, kY or kOut), seen along some axes.
Tensor view_along(const Tensor& tensor, c10::ArrayRef<Axis> axes, int which, int64_t offset = 0);

// ---- run_blas.cpp and run_map.cpp

void run_blas(const Plan& plan, const Tensor& x, const Tensor& y, const Tensor& out);
void run_map(const Job& job, const map::Kernels& kernels, c10::Device device);

// ---- run_fallback.cpp

// Both copy the operands into plain batches of matrices, which expands no batch axis. The first
// then plans again, and the second uses only ATen.
void run_flattened(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                   const Tensor& out, double alpha);
void run_with_aten(const AxisList& axes, const Tensor& x, const Tensor& y, const Tensor& out,
                   double alpha);

// ---- run_repeats.cpp

// An expanded operand, such as the cotangent of a sum, can make a product repeat its results.
bool repeats_results(const Problem& problem);
void run_each_result_once(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                          const Tensor& out, double alpha);

}  // namespace paddle_ops::contraction
