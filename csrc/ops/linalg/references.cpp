#include "ops/linalg/references.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/linalg_slogdet.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>

#include "ops/linalg/aten_lu.h"
#include "ops/linalg/operator.h"

namespace paddle_ops::linalg::reference {
namespace {

using at::Tensor;

// In three steps, which take any number to 0 or infinity.
Tensor times_two_to_the(Tensor x, Tensor exponent) {
  const int most = exponent.scalar_type() == at::kFloat ? 126 : 1022;
  for (int i = 0; i < 3; ++i) {
    const Tensor step = exponent.clamp(-most, most);
    x = x.mul(at::pow(2, step)), exponent = exponent.sub(step);
  }
  return x;
}

// `matrices` is x with the largest entry of each row, and then of each column, near 1.
struct Balanced {
  Tensor matrices, rows, columns;  // the last two hold exponents

  explicit Balanced(const Tensor& x) : matrices(at_least_single(x)) {
    if (TORCH_GUARD_OR_FALSE(x.sym_size(-1).sym_eq(0))) {
      rows = columns = at::real(matrices);
      return;
    }
    const Tensor plain = matrices.detach().resolve_conj();
    const Tensor size = x.is_complex() ? at::view_as_real(plain).abs().amax(-1) : plain.abs();
    const Tensor exponents = size.log().div(std::log(2.0)).floor();
    const auto largest = [](const Tensor& among, int64_t axis) {
      const Tensor most = among.amax(axis, true);
      return at::where(most.eq(-INFINITY), 0, most);
    };
    rows = largest(exponents, -1), columns = largest(exponents.sub(rows), -2);
    matrices = times_two_to_the(matrices, rows.neg().sub(columns));
  }

  Tensor exponent() const { return rows.sum({-2, -1}).add(columns.sum({-2, -1})); }

  // From the logarithm for `matrices` to that for x. The ONNX exporter would round a constant
  // log(2) to float32.
  Tensor restore_logarithm(const Tensor& logarithm) const {
    return logarithm.add(exponent().mul(at::full_like(logarithm, 2).log()));
  }

  // Torch's determinants exchange the columns of a contiguous real matrix, and ours the rows.
  Tensor for_row_exchanges() const {
    return matrices.is_complex() ? matrices : matrices.mT().contiguous();
  }
};

}  // namespace

Tensor determinant(const Tensor& x) {
  const Balanced balanced(x);
  return times_two_to_the(aten_determinants(balanced.for_row_exchanges()), balanced.exponent())
      .to(x.scalar_type());
}

Tensors slogdet(const Tensor& x) {
  const Balanced balanced(x);
  const auto [sign, of_balanced] = at::linalg_slogdet(balanced.for_row_exchanges());
  const Tensor logarithm = balanced.restore_logarithm(of_balanced);
  return {at::where(logarithm.isnan(), NAN, sign).to(x.scalar_type()),
          logarithm.to(c10::toRealValueType(x.scalar_type()))};
}

Tensors slogdet_by_elimination(const Tensor& x) {
  constexpr int64_t kLargest = 32;  // each row adds some twenty nodes to the graph
  const int64_t n = x.sym_size(-1).maybe_as_int().value_or(0);
  TORCH_CHECK_VALUE(!x.is_complex() && n > 0 && n <= kLargest,
                    "slogdet: ONNX has no such operator, so x must hold real matrices of a fixed "
                    "size from 1 to ",
                    kLargest, ", but it is ", dtype_name(x.scalar_type()), " with shape ",
                    x.sym_sizes());
  const Balanced balanced(x);
  const auto first = [](const Tensor& t, int64_t axis) { return t.slice(axis, 0, 1); };
  Tensor rest = balanced.matrices, logarithm = at::zeros_like(first(first(rest, -2), -1));
  Tensor sign = at::ones_like(logarithm);
  for (int64_t size = n; size > 0; --size) {
    const Tensor place = first(rest, -1).abs().argmax(-2, true);
    const Tensor chosen = at::arange(size, place.options()).unsqueeze(-1).eq(place);
    const Tensor row = at::where(chosen, rest, 0).sum(-2, true), pivot = first(row, -1);
    sign = at::where(place.eq(0), sign, sign.neg()).mul(pivot.sign());
    logarithm = logarithm.add(pivot.abs().log());
    if (size == 1) break;
    rest = at::where(chosen, first(rest, -2), rest).slice(-2, 1, size);
    const Tensor factors = first(rest, -1).div(at::where(pivot.eq(0), 1, pivot));
    rest = rest.slice(-1, 1, size).sub(factors.mul(row.slice(-1, 1, size)));
  }
  const auto number = [](const Tensor& t) { return t.select(-1, 0).select(-1, 0); };
  return {number(sign).to(x.scalar_type()),
          balanced.restore_logarithm(number(logarithm)).to(x.scalar_type())};
}

Tensors inverse(const Tensor& x) {
  const Balanced balanced(x);
  const auto [of_balanced, zero_pivot] = at::linalg_inv_ex(balanced.matrices);
  const Tensor regular = zero_pivot.eq(0);
  const Tensor restored =
      times_two_to_the(of_balanced, balanced.rows.mT().neg().sub(balanced.columns.mT()));
  return {at::where(regular.unsqueeze(-1).unsqueeze(-1), restored, NAN).contiguous(), regular};
}

// With x = u s v^H, they are conj(det(u) det(v^H)) u c v^H, where each entry of the diagonal c is
// the product of all the other singular values.
Tensor cofactors(const Tensor& x) {
  const auto [u, s, vh] = at::linalg_svd(x);
  const Tensor itself = at::eye_symint(x.sym_size(-1), x.options().dtype(at::kBool));
  const Tensor others = at::where(itself, 1, s.unsqueeze(-2)).prod(-1);
  const Tensor phase = determinant(u).mul(determinant(vh)).conj();
  return u.mul(others.mul(phase.unsqueeze(-1)).unsqueeze(-2)).matmul(vh);
}

// With x = u s v^H, this is the change at the diagonal s along u^H change v, times u and v^H.
Tensor cofactor_change(const Tensor& x, const Tensor& change) {
  const auto [u, s, vh] = at::linalg_svd(x);
  const Tensor same = at::eye_symint(x.sym_size(-1), x.options().dtype(at::kBool));
  const Tensor left_out = same.unsqueeze(0).logical_or(same.unsqueeze(1));
  const Tensor others = at::where(left_out, 1, s.unsqueeze(-2).unsqueeze(-2)).prod(-1);
  const Tensor turned = u.mH().matmul(change).matmul(vh.mH());
  const Tensor terms =
      at::where(same, 0, others.mul(turned.diagonal(0, -2, -1).conj().unsqueeze(-2)));
  const Tensor middle = at::where(same, terms.sum(-1, true), others.mul(turned.mH()).neg());
  const Tensor phase = aten_determinants(u).mul(aten_determinants(vh)).conj();
  return u.matmul(middle.mul(phase.unsqueeze(-1).unsqueeze(-1))).matmul(vh).contiguous();
}

}  // namespace paddle_ops::linalg::reference
