// Eigenvalue and singular value decompositions, below autograd: by our kernels,
// which the stand-ins for torch's operators run too, and by ATen.
#pragma once

#include "math/linalg/eigh.h"
#include "math/linalg/svd.h"
#include "ops/linalg/batch.h"

namespace paddle_ops::linalg {

inline const Driven kEighFinder = Driven::of<Eigh>("eigh");
inline const Driven kSvdFinder = Driven::of<Svd>("svd");

inline Form eigh_form(const at::Tensor& x, int kind) {
  return {held_size(x.size(-1)), held_size(x.size(-1)), 0, kind};
}

// A wide matrix is taken through its adjoint.
inline Form svd_form(const at::Tensor& x, int kind) {
  const auto [n, m] = std::minmax({held_size(x.size(-2)), held_size(x.size(-1))});
  return {m, n, 0, kind};
}
bool svd_takes(const Form& form, const at::Tensor& x);

// With `is_full`, the longer singular vectors are completed to a basis.
bool svd_takes(const at::Tensor& x, bool has_vectors, bool is_full);

// The results may have any strides. u and vh are both undefined, or thin, or full. False if a CUDA
// kernel was unavailable.
bool svd_into(const char* op, const at::Tensor& x, const at::Tensor& u, const at::Tensor& s,
              const at::Tensor& vh);

// ---- With ATen's operators, which can be traced

// Matrices that LAPACK and cuSOLVER can take: finite, of 32 bits or more, and far from the ends of
// the range. The other members hold a number for each matrix, on an axis of size 1.
struct Tamed {
  at::Tensor matrices;
  at::Tensor root;    // the matrices were divided by its square
  at::Tensor faults;  // NaN for a matrix that was not finite, and otherwise zero

  explicit Tamed(const at::Tensor& x);

  at::Tensor restored(const at::Tensor& values) const { return values.mul(root).mul(root); }
  // These give results of an operator on `given`.
  at::Tensor as_values(const at::Tensor& values, const at::Tensor& given) const;
  at::Tensor as_matrices(const at::Tensor& result, const at::Tensor& given) const;
};

// Where each column has its leading entry; see math/linalg/spectrum.h.
at::Tensor is_leading(const at::Tensor& vectors);

// What each column must be multiplied by, to make that entry real and positive.
at::Tensor phases_for(const at::Tensor& vectors);

// The entries of a Hermitian matrix that are read, with zeros for the others.
at::Tensor lower_triangle(const at::Tensor& x);

// q diag(weights) q^H, exactly Hermitian.
at::Tensor composed(const at::Tensor& q, const at::Tensor& weights);

inline double epsilon_of(const at::Tensor& x) {
  return c10::toRealValueType(x.scalar_type()) == at::kDouble ? 0x1p-52 : 0x1p-23;
}

// The reference of an operator whose matrices have no entries.
Tensors zero_results(const Problem& problem);

}  // namespace paddle_ops::linalg
