#include "ops/linalg/batch.h"

#include "ops/kernel_runtime.h"

namespace paddle_ops::linalg {
namespace batching {
namespace {

using at::Tensor;

// A vector is a matrix of one row, and a number one of one element.
template <class Pointer>
MatrixBatch<Pointer> matrices_in(const Tensor& tensor, Pointer data, int64_t batch_rank,
                                 at::ScalarType of_job) {
  MatrixBatch<Pointer> matrices{data};
  const int64_t core_rank = tensor.dim() - batch_rank;
  if (core_rank > 0) matrices.columns = tensor.size(-1), matrices.column_stride = tensor.stride(-1);
  if (core_rank > 1) matrices.rows = tensor.size(-2), matrices.row_stride = tensor.stride(-2);
  if (tensor.scalar_type() != of_job)
    matrices.element = tensor.scalar_type() == at::kInt ? Element::index
                       : at::isComplexType(of_job)      ? Element::real
                                                        : Element::computed;
  matrices.conjugate = tensor.is_conj();
  return matrices;
}

bool has_elements(const Tensor& tensor) { return tensor.defined() && tensor.numel(); }

// Calls run(job) for these tensors, whose first axes are those of `batch`.
bool with_job(at::ScalarType type, at::IntArrayRef batch, at::TensorList inputs,
              at::TensorList results, c10::function_ref<bool(BatchJob&)> run) {
  TORCH_INTERNAL_ASSERT(inputs.size() <= kMostTensors && results.size() <= kMostTensors);
  if (c10::multiply_integers(batch) == 0) return true;
  BatchJob job{*kernel_dtype(type), {}, {}, {}};
  bool fits = std::none_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
    return has_elements(input) && input.is_neg();
  });
  if (!fits) {
    Tensors resolved;
    for (const Tensor& input : inputs)
      resolved.push_back(has_elements(input) && input.is_neg()
                             ? distinct_part(input).resolve_neg().expand(input.sizes())
                             : input);
    return with_job(type, batch, resolved, results, run);
  }
  for (size_t d = 0; d < batch.size(); ++d) {
    AxisOf<2 * kMostTensors> axis{batch[d], {}};
    for (size_t i = 0; i < inputs.size(); ++i)
      if (has_elements(inputs[i])) axis.stride[i] = inputs[i].stride(d);
    for (size_t i = 0; i < results.size(); ++i)
      if (has_elements(results[i])) axis.stride[kMostTensors + i] = results[i].stride(d);
    fits &= job.batch.append(axis);
  }
  if (!fits) {
    // There are more axes than a job holds. Those of dense copies merge into one.
    const auto dense = [](at::TensorList tensors) {
      Tensors copies;
      for (const Tensor& t : tensors) copies.push_back(t.defined() ? t.contiguous() : t);
      return copies;
    };
    const Tensors copies = dense(results);
    if (!with_job(type, batch, dense(inputs), copies, run)) return false;
    for (size_t i = 0; i < results.size(); ++i)
      if (!results[i].is_same(copies[i])) results[i].copy_(copies[i]);
    return true;
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (has_elements(inputs[i]))
      job.inputs[i] = matrices_in(inputs[i], inputs[i].const_data_ptr(), batch.size(), type);
  for (size_t i = 0; i < results.size(); ++i)
    if (has_elements(results[i]))
      job.results[i] = matrices_in(results[i], results[i].mutable_data_ptr(), batch.size(), type);
  return run(job);
}

}  // namespace
}  // namespace batching

bool run_batch(const Kernels& kernels, const Problem& problem, at::TensorList inputs,
               at::TensorList results) {
  const at::Tensor& first = inputs[0];
  const at::IntArrayRef batch = first.sizes().slice(0, problem.sizes.batch.size());
  return batching::with_job(first.scalar_type(), batch, inputs, results, [&](BatchJob& job) {
    return KernelRuntime(first.device()).attempt([&](const Runtime& runtime) {
      kernels.run(job, runtime);
    });
  });
}

// The work on each byte grows with the side.
bool deserves_own_kernel(c10::Device device, int64_t bytes, int64_t side) {
  return is_gpu(device) && bytes >= thresholds_for(device).hardware.specialised_bytes /
                                        std::max<int64_t>(1, side / 4);
}

bool Driven::takes(const Form& form, const at::Tensor& like) const {
  const DeviceThresholds& limits = thresholds_for(like.device());
  const int64_t bytes = numbers_(form) * std::max<int64_t>(4, like.itemsize());
  // Padding adds at most half to a problem in shared memory.
  const bool fits =
      !is_gpu(like.device()) || bytes + bytes / 2 + 4096 <= limits.hardware.shared_bytes;
  return fits && bytes <= limits.linalg.driven_bytes &&
         std::min(form.m, form.n) <= std::min<int64_t>(kMostPivots, limits.linalg.driven_matrix) &&
         family_.on(like.device(), *kernel_dtype(like.scalar_type()));
}

bool Driven::run(const char* op, const Form& form, const at::Tensor& like, at::TensorList inputs,
                 at::TensorList results) const {
  if (!takes(form, like)) return false;
  const Kernels* kernels = family_.on(like.device(), *kernel_dtype(like.scalar_type()));
  const at::IntArrayRef batch = like.sizes().slice(0, like.dim() - 2);
  return kernels &&
         batching::with_job(like.scalar_type(), batch, inputs, results, [&](BatchJob& job) {
           const int64_t count = job.batch.count();
           job.form = form;
           job.is_specialised = deserves_own_kernel(
               like.device(), count * numbers_(form) * like.itemsize(), std::min(form.m, form.n));
           const auto describe = [&] {
             return c10::str("small ", info(job.dtype).name, " batch=", count,
                             form.m == form.n ? "" : c10::str(" m=", form.m), " n=", form.n,
                             form.k ? c10::str(" k=", form.k) : "");
           };
           return KernelRuntime(like.device())
               .attempt([&](const Runtime& runtime) { kernels->run(job, runtime); }, op,
                        kernels->backend, describe);
         });
}

Tensors Driven::fill(const Problem& problem, const Form& form, at::TensorList inputs,
                     std::initializer_list<int> slots) const {
  if (form.m == 0 || form.n == 0 || !takes(form, inputs[0])) return {};
  const Tensors results = problem.new_results();
  at::Tensor places[kMostTensors];
  for (size_t i = 0; i < results.size(); ++i) places[slots.begin()[i]] = results[i];
  return run(problem.op, form, inputs[0], inputs, places) ? results : Tensors();
}

}  // namespace paddle_ops::linalg
