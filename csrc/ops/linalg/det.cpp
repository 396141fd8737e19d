// det, on the primitive paddle_ops::_cofactors, which returns the determinant and its gradient: the
// conjugate of the cofactor matrix, which a singular matrix has too. That in turn has the
// derivative paddle_ops::_cofactor_change, so det has right derivatives of every order at any
// matrix.
#include <ATen/ops/where.h>

#include "ops/checks.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/matrix_pairs.h"
#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using namespace derivative;
using namespace linalg;

constexpr const char* kOp = "det";

template <bool traced>
std::tuple<Tensor, Tensor> cofactors_kernel(const Tensor& x) {
  const Factors results =
      run_factorization<traced>(kOp, x, Value::determinant, Gradient::cofactors);
  return {results.value, results.gradient};
}

// ---- The derivative of the cofactors along v, which is its own adjoint

Tensor change_meta(const Tensor& x, const Tensor& v) {
  check_pair(kOp, x, v);
  return new_result_symint(x.sym_sizes(), x.scalar_type(), x);
}

Tensor change_kernel(const Tensor& given_x, const Tensor& given_v) {
  check_pair(kOp, given_x, given_v);
  if (given_x.numel() == 0) return change_meta(given_x, given_v);
  const KernelScope scope(given_x.device());
  const LuKernels* backend = lu_family.on(given_x.device(), *kernel_dtype(given_x.scalar_type()));
  if (!backend) return cofactor_change_by_svd(given_x, given_v);
  const Tensor x = distinct_matrices(given_x);
  const bool is_expanded = x.size(-1) <= kLargestExpanded;
  const Factors factors =
      is_expanded ? Factors{}
                  : run_factorization<false>(kOp, x, Value::determinant, Gradient::inverse_or_nan);
  const Tensor out = is_expanded
                         ? change_meta(given_x, given_v)
                         : change_of_inverse(factors.gradient.expand(given_x.sizes()), given_v);
  const auto data = [](const Tensor& t) { return t.defined() ? t.const_data_ptr() : nullptr; };
  const auto job = pair_job(x, given_v, out);
  if (!job) return change_kernel(given_x.contiguous(), given_v.contiguous());
  backend->change_cofactors({*job, data(factors.value), data(factors.gradient)},
                            TorchRuntime(x.device()));
  return out;
}

Tensor cofactor_change(const Tensor& x, const Tensor& v) {
  static const auto op = find_op<decltype(change_meta)>("paddle_ops::_cofactor_change");
  return v.defined() ? op.call(x, v) : v;
}

// The derivative of that by x, along w. A determinant is linear in each row, so this is a sum over
// which row w replaces. No other derivative moves that row.
Tensor second_change(const Tensor& x, const Tensor& v, const Tensor& w) {
  if (!w.defined()) return w;
  const c10::SymInt n = x.sym_size(-1);
  const Tensor replaced = x.new_ones_symint({n, n}, at::kBool).tril().triu().unsqueeze(-1);
  const Tensor each = cofactor_change(at::where(replaced, w.unsqueeze(-3), x.unsqueeze(-3)),
                                      at::where(replaced, 0, v.unsqueeze(-3)));
  return at::where(replaced, 0, each).sum(-3);
}

const Rule kChangeRule{
    [](Mask) { return Saved{0b11, {}}; },
    [](const Call& call, const Tensors& grads, Mask wanted) {
      const Tensor &x = call.inputs[0], &v = call.inputs[1];
      return Tensors{wanted[0] ? second_change(x, v, grads[0]) : Tensor(),
                     wanted[1] ? cofactor_change(x, grads[0]) : Tensor()};
    },
    [](const Call& call, const Tensors& tangents) {
      const Tensor &x = call.inputs[0], &v = call.inputs[1];
      return Tensors{plus(second_change(x, v, tangents[0]), cofactor_change(x, tangents[1]))};
    }};

// ---- The determinant alone

template <bool traced>
Tensor det_kernel(const Tensor& x) {
  return run_factorization<traced>(kOp, x, Value::determinant, Gradient::none).value;
}

Tensors differentiable_det(const Tensor& given) {
  static const auto op = find_op<decltype(cofactors_kernel<true>)>("paddle_ops::_cofactors");
  check_square(kOp, given);
  const Tensor x = at_least_single(given);
  const bool only_forward = !is_recorded(x) && has_tangent(x);
  const auto [value, cofactors] = op.call(only_forward ? x._fw_primal(kForwardLevel) : x);
  if (only_forward)
    set_tangents({value}, determinant_tangent({value, cofactors}, x._fw_grad(kForwardLevel)));
  return {value.to(given.scalar_type())};
}

}  // namespace

Tensors determinant_tangent(const Tensors& outputs, const Tensor& dx) {
  return {inner_products(outputs[1], dx)};
}

const Rule kCofactorsRule{[](Mask) { return Saved{0b1, 0b11}; },
                          [](const Call& call, const Tensors& grads, Mask) {
                            return Tensors{plus(scale_matrices(grads[0], call.outputs[1]),
                                                cofactor_change(call.inputs[0], grads[1]))};
                          },
                          [](const Call& call, const Tensors& tangents) {
                            return Tensors{determinant_tangent(call.outputs, tangents[0])[0],
                                           cofactor_change(call.inputs[0], tangents[0])};
                          }};

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "_det(Tensor x) -> Tensor");
  define(library, "_cofactors(Tensor x) -> (Tensor, Tensor)");
  define(library, "_cofactor_change(Tensor x, Tensor v) -> Tensor");
  register_primitive<det_kernel<false>, det_kernel<true>>(library, "_det", differentiable_det);
  register_primitive<cofactors_kernel<false>, cofactors_kernel<true>>(library, "_cofactors",
                                                                      kCofactorsRule);
  register_primitive<change_kernel, change_meta>(library, "_cofactor_change", kChangeRule);
  for (const char* name : {"_det", "_cofactors"}) accept_lazy_views(library, name);
}

}  // namespace paddle_ops
