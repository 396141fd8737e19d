#include "ops/linalg/batch.h"

#include "ops/kernel_runtime.h"
#include "plan/linalg/batch.h"

namespace paddle_ops::linalg {
namespace {

// A vector is a matrix of one row, and a number one of one element.
template <class Pointer>
MatrixBatch<Pointer> matrices_in(const at::Tensor& tensor, Pointer data, int64_t batch_rank) {
  MatrixBatch<Pointer> matrices{data, 1, 1, 0, 0};
  const int64_t core_rank = tensor.dim() - batch_rank;
  if (core_rank > 0) matrices.columns = tensor.size(-1), matrices.column_stride = tensor.stride(-1);
  if (core_rank > 1) matrices.rows = tensor.size(-2), matrices.row_stride = tensor.stride(-2);
  return matrices;
}

}  // namespace

bool run_batch(const Kernels& kernels, const Problem& problem, at::TensorList inputs,
               at::TensorList results) {
  TORCH_INTERNAL_ASSERT(inputs.size() <= kMostTensors && results.size() <= kMostTensors);
  const int64_t rank = problem.sizes.batch.size();
  const at::IntArrayRef batch = inputs[0].sizes().slice(0, rank);
  if (c10::multiply_integers(batch) == 0) return true;
  BatchJob job{*kernel_dtype(inputs[0].scalar_type()), {}, {}, {}};
  for (int64_t d = 0; d < rank; ++d) {
    AxisOf<kMostTensors> axis{batch[d], {}};
    for (size_t i = 0; i < inputs.size(); ++i) axis.stride[i] = inputs[i].stride(d);
    if (job.batch.append(axis)) continue;
    // There are more axes than a job holds. Those of dense copies merge into one.
    Tensors copies;
    for (const at::Tensor& input : inputs) copies.push_back(input.contiguous());
    return run_batch(kernels, problem, copies, results);
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    job.inputs[i] = matrices_in(inputs[i], inputs[i].const_data_ptr(), rank);
  for (size_t i = 0; i < results.size(); ++i)
    job.results[i] = matrices_in(results[i], results[i].mutable_data_ptr(), rank);
  return KernelRuntime(inputs[0].device()).attempt([&](const Runtime& runtime) {
    kernels.run(job, runtime);
  });
}

}  // namespace paddle_ops::linalg
