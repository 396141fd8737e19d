// What the stand-ins for torch's solves and factorisations share.
#pragma once

#include "ops/checks.h"
#include "ops/reroute/reroute.h"
#include "ops/runtime.h"
#include "ops/thresholds.h"

namespace paddle_ops::reroute {

inline bool holds_matrices(const at::Tensor& x) {
  const auto dtype = kernel_dtype(x.scalar_type());
  return dtype && *dtype >= DType::float32 && x.dim() >= 2 && !x.is_neg();
}
inline bool is_square(const at::Tensor& x) { return holds_matrices(x) && x.size(-1) == x.size(-2); }

inline bool are_enough(int64_t problems, const at::Tensor& a) {
  const linalg::Thresholds& limits = thresholds_for(a.device()).linalg;
  return problems >= limits.rerouted_problems ||
         std::max(a.size(-1), a.size(-2)) <= limits.rerouted_lone_matrix;
}
inline bool has_enough_matrices(const at::Tensor& a) {
  return a.numel() && are_enough(a.numel() / (a.size(-1) * a.size(-2)), a);
}

// Runs `compute` if the call is taken. It gives nothing if a CUDA kernel was unavailable.
template <class Compute>
auto if_taken(const char* op, at::TensorList operands, Decline decline, Compute compute)
    -> decltype(compute()) {
  if (!takes(op, operands, decline)) return std::nullopt;
  const auto event = in_profiler(op, operands);
  const KernelScope scope(operands[0].device());
  for (const at::Tensor& operand : operands) check_storage(op, operand);
  return compute();
}

template <class Result>
std::optional<Result> given_if(bool ran, Result result) {
  return ran ? std::optional<Result>(std::move(result)) : std::nullopt;
}

inline at::Tensor new_strided(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                              const at::Tensor& like) {
  const at::Tensor result = new_result(sizes, type, like);
  result.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  return result;
}

// For a dense result that torch's meta function has described.
inline at::Tensor new_as(const at::Tensor& described, const at::Tensor& like) {
  return new_strided(described.sizes(), described.strides(), described.scalar_type(), like);
}

// ATen cannot index a single matrix, so these add an axis.
inline at::Tensor picked(const at::Tensor& x, const at::Tensor& chosen) {
  return x.unsqueeze(0).index({chosen.unsqueeze(0)});
}
inline void replace(const at::Tensor& x, const at::Tensor& chosen, const at::Tensor& values) {
  x.unsqueeze(0).index_put_({chosen.unsqueeze(0)}, values);
}

}  // namespace paddle_ops::reroute
