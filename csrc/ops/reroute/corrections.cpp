// Operators whose forward derivatives torch gets wrong under torch.func. It treats the factors of a
// solve as constants, so every derivative of that tangent is wrong, and its formula for
// cholesky_inverse has two matrices in the wrong order. Torch's call still gives the errors and the
// layout, and ours then the values and their derivatives.
#include <ATen/ops/cholesky_inverse.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_solve_ex.h>

#include "ops/linalg/solve.h"
#include "ops/reroute/levels.h"
#include "ops/reroute/matrices.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::reroute {
namespace corrections {
namespace {

using at::Tensor;

bool corrects(const char* op, at::TensorList operands) {
  const auto decline = [&] {
    return at_any_level(operands, derivative::has_tangent) ? nullptr : kUnlisted;
  };
  return are_transformed(operands) && takes_with_derivatives(op, operands, decline);
}

Tensor laid_out_as(const Tensor& torchs, const Tensor& ours) {
  const bool is_by_columns = torchs.dim() > 1 && torchs.stride(-2) < torchs.stride(-1);
  return is_by_columns ? ours.mT().contiguous().mT() : ours.contiguous();
}

}  // namespace
}  // namespace corrections

std::optional<TwoTensors> solve_with_tangents(const at::Tensor& a, const at::Tensor& b, bool left,
                                              bool check_errors) {
  using namespace corrections;
  if (!corrects("solve", {a, b})) return std::nullopt;
  const auto [torchs, info] = at::linalg_solve_ex(a.detach(), b.detach(), left, check_errors);
  return TwoTensors(laid_out_as(torchs, linalg::solve(a, b, left)), info);
}

std::optional<at::Tensor> cholesky_inverse_with_tangents(const at::Tensor& factor, bool upper) {
  using namespace corrections;
  if (!corrects("cholesky_inverse", factor)) return std::nullopt;
  const Tensor torchs = at::cholesky_inverse(factor.detach(), upper);
  const Tensor identity = at::eye(factor.size(-1), torchs.options());
  return laid_out_as(torchs, linalg::cholesky_solve(identity, factor, upper));
}

}  // namespace paddle_ops::reroute
