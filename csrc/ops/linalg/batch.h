// Running a family of kernels that takes a BatchJob.
#pragma once

#include "ops/kernels.h"
#include "ops/linalg/operator.h"
#include "plan/linalg/slots.h"

namespace paddle_ops::linalg {

// Null if the family has no kernels for the problem's device and dtype.
inline const Kernels* kernels_for(const Family<Kernels>& family, const Problem& problem) {
  return family.on(problem.inputs[0].device(), *kernel_dtype(problem.inputs[0].scalar_type()));
}

// Fills dense results from inputs with any strides. All of them have the problem's batch. False if
// a CUDA kernel was unavailable, and the results are untouched.
bool run_batch(const Kernels& kernels, const Problem& problem, at::TensorList inputs,
               at::TensorList results);

// Whether a GPU's driver should compile a kernel for this job. `side` is its matrices' shorter one.
bool deserves_own_kernel(c10::Device device, int64_t bytes, int64_t side);

// A family that is the driver and an algorithm of math/linalg/team.h.
class Driven {
 public:
  template <class Algorithm>
  static Driven of(const char* family) {
    return Driven(family, numbers_in<Algorithm>);
  }

  // Whether our kernels take problems of this form, with the dtype and device of `like`.
  bool takes(const Form& form, const at::Tensor& like) const;

  // Tensor i of each list belongs to slot i, and may be undefined. All the others have the same
  // batch, up to two axes after it, and any strides. False if the form is not taken or a CUDA
  // kernel was unavailable. It runs inside a KernelScope.
  bool run(const char* op, const Form& form, const at::Tensor& like, at::TensorList inputs,
           at::TensorList results) const;

  // The same, as an operator's kernel. Its results are new, and come from these slots.
  Tensors fill(const Problem& problem, const Form& form, at::TensorList inputs,
               std::initializer_list<int> slots) const;

 private:
  Driven(const char* family, int64_t (*numbers)(const Form&))
      : family_(family), numbers_(numbers) {}

  Family<Kernels> family_;
  int64_t (*numbers_)(const Form&);
};

// A view with size 1 along each batch axis that was expanded.
inline at::Tensor distinct_matrices(const at::Tensor& x) { return distinct_part(x, 2); }

// The reverse: the same matrices, along the whole batch of `like`.
inline at::Tensor expanded_like(const at::Tensor& matrices, const at::Tensor& like) {
  Shape<int64_t> shape(like.sizes().begin(), like.sizes().end());
  shape.end()[-2] = shape.back() = -1;
  return matrices.expand(shape);
}

// A size for a Form. No kernel takes the largest.
inline int held_size(int64_t size) { return std::min<int64_t>(size, 1 << 24); }

}  // namespace paddle_ops::linalg
