// inv, on the primitive paddle_ops::_invert, which also says which matrices are not singular.
//
// A singular matrix's inverse is NaN, and so is any derivative that moves it. One that does not
// must be zero. So derivatives multiply with _inverse_product(x, y, regular, alpha), which is alpha
// x y, but zero where `regular` is false and either factor is all zeros.
#include <ATen/ops/where.h>

#include "ops/contraction/contraction.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/matrix_pairs.h"
#include "ops/registry/registration.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using namespace derivative;
using namespace linalg;

constexpr const char* kOp = "inv";

Tensor product_meta(const Tensor& x, const Tensor& y, const Tensor& regular, double) {
  check_pair(kOp, x, y);
  check_companion(kOp, "regular", regular, x.sym_sizes().slice(0, x.dim() - 2), at::kBool, x);
  return at::empty_symint(x.sym_sizes(), x.options());
}

Tensor product_kernel(const Tensor& x, const Tensor& y, const Tensor& regular, double alpha) {
  check_pair(kOp, x, y);
  check_companion(kOp, "regular", regular, x.sym_sizes().slice(0, x.dim() - 2), at::kBool, x);
  const KernelScope scope(x.device());
  Tensor out =
      compute_contraction(kOp, x, y, {"ik", "kj", "ij"}, x.sizes(), x.scalar_type(), alpha);
  if (out.numel() == 0) return out;
  const LuKernels* backend = lu_family.on(x.device(), *kernel_dtype(x.scalar_type()));
  if (const auto job = backend ? pair_job(x, y, out) : std::nullopt) {
    const Tensor flags = regular.contiguous();
    backend->zero_products({*job, flags.const_data_ptr<bool>()}, TorchRuntime(x.device()));
    return out;
  }
  const auto moves = [](const Tensor& t) { return t.ne(0).any(-1).any(-1); };
  const Tensor kept = regular.logical_or(moves(x).logical_and_(moves(y)));
  return out.masked_fill_(kept.logical_not().unsqueeze(-1).unsqueeze(-1), 0);
}

Tensor product(const Tensor& x, const Tensor& y, const Tensor& regular, double alpha = 1) {
  static const auto op = find_op<decltype(product_meta)>("paddle_ops::_inverse_product");
  return x.defined() && y.defined() ? op.call(x, y, regular, alpha) : Tensor();
}

const Rule kProductRule{[](Mask wanted) { return Saved{Bilinear::save(wanted).inputs.set(2), {}}; },
                        [](const Call& call, const Tensors& grads, Mask wanted) {
                          const Tensors& in = call.inputs;
                          const double alpha = call.attributes[0].toDouble();
                          return Tensors{
                              wanted[0] ? product(grads[0], in[1].mH(), in[2], alpha) : Tensor(),
                              wanted[1] ? product(in[0].mH(), grads[0], in[2], alpha) : Tensor(),
                              {}};
                        },
                        [](const Call& call, const Tensors& tangents) {
                          const Tensors& in = call.inputs;
                          const double alpha = call.attributes[0].toDouble();
                          return Tensors{plus(product(tangents[0], in[1], in[2], alpha),
                                              product(in[0], tangents[1], in[2], alpha))};
                        }};

// -b v b, where b is the inverse or its adjoint.
Tensors change(const Tensor& b, const Tensor& v, const Tensor& regular) {
  return {product(product(b, v, regular), b, regular, -1)};
}

std::tuple<Tensor, Tensor> invert_kernel(const Tensor& x) {
  return compute_inverse(x, Pivoting::rows);
}

std::tuple<Tensor, Tensor> invert_meta(const Tensor& x) {
  const Factors results =
      run_factorization<true>(kOp, x, Value::sign_and_logarithm, Gradient::inverse_or_nan);
  return {results.gradient, new_result_symint(results.value.sym_sizes(), at::kBool, x)};
}

Tensor inv(const Tensor& x) {
  static const auto op = find_op<decltype(invert_meta)>("paddle_ops::_invert");
  check_square(kOp, x);
  return std::get<0>(op.call(at_least_single(x))).to(x.scalar_type());
}

}  // namespace

// The inverse is the gradient at the adjoint, whose columns are the rows of x.
std::tuple<Tensor, Tensor> compute_inverse(const Tensor& x, Pivoting pivoting) {
  check_square(kOp, x);
  const Factors results =
      run_factorization<false>(kOp, x.mH(), Value::sign_and_logarithm, Gradient::inverse_or_nan,
                               {pivoting == Pivoting::rows ? Pivoting::columns : Pivoting::rows});
  return {results.gradient, results.value.to(at::kBool)};
}

const Rule kInvertRule{[](Mask) { return Saved{{}, 0b11}; },
                       [](const Call& call, const Tensors& grads, Mask) {
                         return change(call.outputs[0].mH(), grads[0], call.outputs[1]);
                       },
                       [](const Call& call, const Tensors& tangents) {
                         return change(call.outputs[0], tangents[0], call.outputs[1]);
                       }};

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  define(library, "_inv(Tensor x) -> Tensor");
  define(library, "_invert(Tensor x) -> (Tensor inverse, Tensor regular)");
  define(library, "_inverse_product(Tensor x, Tensor y, Tensor regular, float alpha) -> Tensor");
  register_composite<inv>(library, "_inv");
  register_primitive<invert_kernel, invert_meta>(library, "_invert", kInvertRule);
  register_primitive<product_kernel, product_meta>(library, "_inverse_product", kProductRule);
  for (const char* name : {"_invert", "_inverse_product"}) accept_lazy_views(library, name);
}

}  // namespace paddle_ops
