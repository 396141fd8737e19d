// From tensors to a planned factorisation, and the products that its derivatives are made of.
#include "ops/linalg/lu.h"
#include "ops/thresholds.h"

#include "ops/checks.h"
#include "ops/contraction/contraction.h"
#include "ops/explain.h"
#include "ops/kernels.h"
#include "plan/linalg/lu_table.h"

namespace paddle_ops {

using at::Tensor;
using namespace linalg;

void check_square(const char* op, const Tensor& x) {
  check_dense(op, "x", x);
  const auto dtype = kernel_dtype(x.scalar_type());
  TORCH_CHECK_TYPE(dtype && !is_integer(*dtype), op, ": x is ", dtype_name(x.scalar_type()),
                   ", but must be float16, bfloat16, float32, float64, complex64 or complex128");
  TORCH_CHECK_VALUE(x.dim() >= 2, op, ": x needs at least two axes, but has shape ", x.sym_sizes());
  TORCH_CHECK_VALUE(agree(x.sym_size(-2), x.sym_size(-1)), op, ": x ", x.sym_sizes(),
                    " is not square: its last two axes differ");
}

Factors new_factors(const Tensor& x, Value value, Gradient gradient) {
  const auto batch = x.sym_sizes().slice(0, x.dim() - 2);
  Factors results{new_result_symint(batch, x.scalar_type(), x), {}, {}};
  if (value == Value::sign_and_logarithm)
    results.logarithm = new_result_symint(batch, c10::toRealValueType(x.scalar_type()), x);
  if (gradient != Gradient::none)
    results.gradient = new_result_symint(x.sym_sizes(), x.scalar_type(), x);
  return results;
}

Kernel kernel_for(const Tensor& x) {
  const DType dtype = *kernel_dtype(x.scalar_type());
  const LuKernels* backend = lu_family.on(x.device(), dtype);
  if (!backend) return Kernel::vendor;
  return choose_lu_kernel(dtype, x.size(-1),
                          backend->largest_matrix(dtype, TorchRuntime(x.device())),
                          thresholds_for(x.device()).linalg);
}

void compute_factorization(const char* op, const Tensor& x, Gradient gradient, Method method,
                           Factors& results) {
  const auto& [value, logarithm, matrices] = results;
  if (x.numel() == 0) {
    value.fill_(1);
    if (logarithm.defined()) logarithm.zero_();
    return;
  }
  const KernelScope scope(x.device());
  check_storage(op, x);
  const bool transposes = method.pivoting == Pivoting::rows;
  Plan plan{*kernel_dtype(x.scalar_type()),
            logarithm.defined() ? Value::sign_and_logarithm : Value::determinant,
            gradient,
            x.size(-1),
            x.stride(transposes ? -1 : -2),
            x.stride(transposes ? -2 : -1),
            x.is_conj(),
            {},
            kernel_for(x),
            transposes,
            method.takes_infinities && !x.is_complex()};
  bool fits = !x.is_neg();
  for (int64_t d = 0; d < x.dim() - 2; ++d) fits &= plan.batch.append({x.size(d), {x.stride(d)}});
  if (!fits)
    return compute_factorization(op, x.clone(at::MemoryFormat::Contiguous), gradient, method,
                                 results);

  const LuKernels* backend = lu_family.on(x.device(), plan.dtype);
  const TorchRuntime runtime(x.device());
  PlanLog::instance().note(op, backend ? backend->backend : "aten", [&] { return describe(plan); });
  const auto data = [](const Tensor& t) { return t.defined() ? t.mutable_data_ptr() : nullptr; };
  const Job job{plan,
                x.const_data_ptr(),
                data(value),
                data(logarithm),
                logarithm.defined() && logarithm.is_complex() ? 2 : 1,
                data(matrices)};
  if (plan.kernel != Kernel::vendor) return backend->run(job, runtime);
  if (backend && backend->before_vendor_lu) return factorize_around_aten(*backend, job, x, results);
  factorize_with_aten(x, gradient, method.pivoting, results);
}

Tensor change_of_inverse(const Tensor& g, const Tensor& v) {
  const Tensor left = contract(g, v, {"ik", "jk", "ij", false, true}, g.sym_sizes());
  return contract(left, g, {"ik", "kj", "ij"}, g.sym_sizes(), -1);
}

Tensor scale_matrices(const Tensor& numbers, const Tensor& matrices) {
  return contract(numbers, matrices, {"", "ij", "ij"}, matrices.sym_sizes());
}

Tensor inner_products(const Tensor& a, const Tensor& b) {
  return contract(a, b, {"ij", "ij", "", true, false}, a.sym_sizes().slice(0, a.dim() - 2));
}

}  // namespace paddle_ops
