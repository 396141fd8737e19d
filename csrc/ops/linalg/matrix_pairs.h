// From two batches of square matrices to a PairJob.
#pragma once

#include "ops/checks.h"
#include "ops/kernels.h"
#include "ops/linalg/lu.h"

namespace paddle_ops {

inline void check_pair(const char* op, const at::Tensor& x, const at::Tensor& y) {
  check_square(op, x);
  TORCH_CHECK_TYPE(x.element_size() > 2, op, ": x must be converted to float32 first");
  check_companion(op, "the other operand", y, x.sym_sizes(), x.scalar_type(), x);
}

// A view with size 1 along each batch axis that was expanded.
inline at::Tensor distinct_matrices(at::Tensor x) {
  for (int64_t d = 0; d < x.dim() - 2; ++d)
    if (x.stride(d) == 0) x = x.narrow(d, 0, 1);
  return x;
}

// x may broadcast to the shape of y and out, and the arrays that go with it are dense at its own.
// Nothing, if there are more axes than a job holds.
inline std::optional<linalg::PairJob> pair_job(const at::Tensor& x, const at::Tensor& y,
                                               const at::Tensor& out) {
  const auto strided = [](const at::Tensor& t) {
    return linalg::Strided{t.const_data_ptr(), t.stride(-2), t.stride(-1)};
  };
  linalg::PairJob job{*kernel_dtype(x.scalar_type()), x.size(-1), {}, strided(x), strided(y),
                      out.mutable_data_ptr()};
  int64_t place = x.numel() / (job.n * job.n);
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    const bool moves = x.size(d) > 1;
    place /= x.size(d);
    if (!job.batch.append({y.size(d), {moves * x.stride(d), y.stride(d), moves * place}}))
      return std::nullopt;
  }
  return job;
}

}  // namespace paddle_ops
