#include "ops/linalg/vector_derivatives.h"

#include <ATen/ops/imag.h>

#include "ops/linalg/decompositions.h"
#include "ops/linalg/spoil.h"

namespace paddle_ops::linalg {
namespace vector_derivatives {
namespace {

// -i over each column's leading entry, in its place, and zeros elsewhere.
at::Tensor turners(const at::Tensor& vectors) {
  const at::Tensor leads = is_leading(vectors);
  const at::Tensor inverses = at::where(leads, at::real(vectors), 1).reciprocal();
  return at::where(leads, inverses, 0).mul(c10::complex<double>(0, -1));
}

}  // namespace
}  // namespace vector_derivatives

at::Tensor quotient(const at::Tensor& x, const at::Tensor& by) {
  const at::Tensor divides = by.abs().gt(0);
  return spoil(x, divides).div(at::where(divides, by, 1));
}

at::Tensor over_gaps(const at::Tensor& x, const at::Tensor& values) {
  return quotient(off_diagonal(x), values.unsqueeze(-2).sub(values.unsqueeze(-1)));
}

at::Tensor is_tied(const at::Tensor& values) {
  return values.unsqueeze(-2).eq(values.unsqueeze(-1)).sum(-1).gt(1);
}

at::Tensor kink(const at::Tensor& values, const at::Tensor& is_rough) {
  const at::Tensor root = at::where(is_rough, values.sub(values.detach()), 1).sqrt();
  return at::where(is_rough, root, 0).sum(-1, true);
}

at::Tensor kink_of_gradient(const at::Tensor& values, const at::Tensor& is_rough,
                            const at::Tensor& is_used) {
  const at::Tensor zeros = kink(values, is_rough);
  if (!is_used.defined()) return zeros.unsqueeze(-1);
  return at::where(is_tied(values).logical_and(is_used).any(-1, true), NAN, zeros).unsqueeze(-1);
}

at::Tensor turn_to_keep_phases(const at::Tensor& vectors, const at::Tensor& change) {
  return vector_derivatives::turners(vectors).mul(at::imag(change)).sum(-2).diag_embed();
}

at::Tensor untwisted(const at::Tensor& grad, const at::Tensor& vectors, const at::Tensor& inner) {
  const at::Tensor twists = at::imag(diagonal_of(inner)).unsqueeze(-2);
  return grad.add(vector_derivatives::turners(vectors).mul(twists));
}

}  // namespace paddle_ops::linalg
