// From tensors to a planned factorisation, and the products that its derivatives are made of.
#include "ops/linalg/lu.h"

#include "ops/contraction/contraction.h"
#include "ops/kernel_runtime.h"
#include "ops/linalg/batch.h"
#include "plan/linalg/lu_table.h"

namespace paddle_ops::linalg {

using at::Tensor;

Factors factorize(const char* op, const Tensor& x, Value value, Gradient gradient, Method method) {
  const auto batch = x.sizes().slice(0, x.dim() - 2);
  Factors results{new_result(batch, x.scalar_type(), x), {}, {}};
  if (value == Value::sign_and_logarithm)
    results.logarithm = new_result(batch, c10::toRealValueType(x.scalar_type()), x);
  if (gradient != Gradient::none) results.gradient = new_result(x.sizes(), x.scalar_type(), x);
  factorize_into(op, x, gradient, method, results);
  return results;
}

Kernel kernel_for(const Tensor& x, c10::Device device) {
  const DType dtype = *kernel_dtype(x.scalar_type());
  const LuKernels* kernels = lu_family.on(device, dtype);
  if (!kernels) return Kernel::aten;
  return choose_lu_kernel(dtype, x.size(-1), kernels->largest_matrix(dtype, KernelRuntime(device)),
                          thresholds_for(device).linalg);
}

void factorize_into(const char* op, const Tensor& x, Gradient gradient, Method method,
                    Factors& results) {
  const auto& [value, logarithm, matrices] = results;
  if (x.numel() == 0) {
    value.fill_(1);
    if (logarithm.defined()) logarithm.zero_();
    return;
  }
  const bool transposes = method.pivoting == Pivoting::rows;
  Plan plan{*kernel_dtype(x.scalar_type()),
            logarithm.defined() ? Value::sign_and_logarithm : Value::determinant,
            gradient,
            x.size(-1),
            x.stride(transposes ? -1 : -2),
            x.stride(transposes ? -2 : -1),
            x.is_conj(),
            {},
            kernel_for(x, x.device()),
            transposes,
            method.takes_infinities && !x.is_complex(),
            deserves_own_kernel(x.device(), x.nbytes(), x.size(-1))};
  bool fits = !x.is_neg();
  for (int64_t d = 0; d < x.dim() - 2; ++d) fits &= plan.batch.append({x.size(d), {x.stride(d)}});
  if (!fits)
    return factorize_into(op, x.clone(at::MemoryFormat::Contiguous), gradient, method, results);

  const LuKernels* kernels = lu_family.on(x.device(), plan.dtype);
  const auto data = [](const Tensor& t) { return t.defined() ? t.mutable_data_ptr() : nullptr; };
  const Job job{plan,
                x.const_data_ptr(),
                data(value),
                data(logarithm),
                logarithm.defined() && logarithm.is_complex() ? 2 : 1,
                data(matrices)};
  const auto run = [&](const Runtime& runtime) {
    if (plan.kernel != Kernel::aten) return kernels->run(job, runtime);
    if (kernels->before_aten_lu) return factorize_around_aten(*kernels, job, runtime, x, results);
    factorize_with_aten(x, gradient, method.pivoting, results);
  };
  const auto describe_plan = [&] { return describe(plan); };
  if (kernels && KernelRuntime(x.device()).attempt(run, op, kernels->backend, describe_plan))
    return;
  plan.kernel = Kernel::aten;
  PlanLog::instance().note(op, "aten", describe_plan);
  factorize_with_aten(x, gradient, method.pivoting, results);
}

// The inverse is the gradient at the adjoint, whose columns are the rows of x.
Tensors compute_inverse(const Tensor& x, Pivoting pivoting) {
  const Factors results =
      factorize("inv", x.mH(), Value::sign_and_logarithm, Gradient::inverse_or_nan,
                {pivoting == Pivoting::rows ? Pivoting::columns : Pivoting::rows});
  return {results.gradient, results.value.to(at::kBool)};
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

Tensors refuse_inverse_in_onnx(const Problem&) {
  C10_THROW_ERROR(ValueError,
                  "inv: ONNX has no matrix inverse, which a determinant's gradient needs too");
}

}  // namespace paddle_ops::linalg
