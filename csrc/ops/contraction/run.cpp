// From tensors to a planned contraction, and on to our kernels or ATen's.
#include "ops/contraction/run.h"

#include "ops/checks.h"
#include "ops/kernel_runtime.h"
#include "plan/contraction/planner.h"

namespace paddle_ops::contraction {
namespace {

bool has_planner(const Tensor& x) { return x.is_cpu() || x.is_cuda(); }

// A family of kernels is asked for only when it is about to run, since it may have to be built.
// False if it is not to be had.
bool run_planned(const char* op, Problem& problem, const Tensor& x, const Tensor& y,
                 const Tensor& out) {
  const c10::Device device = x.device();
  const void* const data[] = {x.const_data_ptr(), y.const_data_ptr()};
  for (int operand : {kX, kY})
    problem.is_aligned[operand] = reinterpret_cast<uintptr_t>(data[operand]) % 16 == 0;
  const Job job{plan(problem, thresholds_for(device).contraction), data[kX], data[kY],
                out.mutable_data_ptr()};
  PlanLog::of_rows().note(op, job.plan.row, [&] {
    return c10::str(name_of(job.plan.kernel), " instead of ", name_of(job.plan.row_kernel));
  });
  const auto note = [&](const char* backend) {
    PlanLog::instance().note(op, backend, [&] { return describe(job.plan); });
  };
  if (job.plan.kernel == Kernel::blas) {
    note("aten");
    run_blas(job.plan, x, y, out);
  } else if (job.plan.kernel == Kernel::map) {
    const map::Kernels* kernels = map_family.on(device, problem.dtype);
    if (!kernels) return false;
    note(kernels->backend);
    run_map(job, *kernels, device);
  } else {
    const Kernels* kernels = contraction_family.on(device, problem.dtype);
    return kernels && KernelRuntime(device).attempt(
                          [&](const Runtime& runtime) { kernels->run(job, runtime); }, op,
                          kernels->backend, [&] { return describe(job.plan); });
  }
  return true;
}

// All three tensors have one dtype, and have elements.
void fill_with_contraction(const char* op, const Equation& equation, const Tensor& x,
                           const Tensor& y, const Tensor& out, double alpha) {
  const AxisList axes = list_axes(op, equation, x, y, out.sizes());
  const auto note_copy = [op] {
    PlanLog::instance().note(op, "aten", [] { return "copied into one batch of matrices"; });
  };
  if (has_planner(x)) {
    Problem problem;
    if (!pose(problem, equation, axes, x, y, x.device(), alpha)) {
      note_copy();
      return run_flattened(op, axes, x, y, out, alpha);
    }
    if (repeats_results(problem)) return run_each_result_once(op, axes, x, y, out, alpha);
    if (run_planned(op, problem, x, y, out)) return;
  }
  note_copy();
  run_with_aten(axes, x, y, out, alpha);
}

}  // namespace
}  // namespace paddle_ops::contraction

namespace paddle_ops {

using at::Tensor;

Tensor compute_contraction(const char* op, const Tensor& x, const Tensor& y,
                           const Equation& equation, at::IntArrayRef shape, at::ScalarType type,
                           double alpha) {
  const KernelScope scope(x.device());
  check_storage(op, x), check_storage(op, y);
  if (equation.conjugate_x || equation.conjugate_y)
    return compute_contraction(op, equation.conjugate_x ? x.conj() : x,
                               equation.conjugate_y ? y.conj() : y,
                               {equation.x, equation.y, equation.out}, shape, type, alpha);
  if (x.scalar_type() != type || y.scalar_type() != type)
    return compute_contraction(op, converted(x, type), converted(y, type), equation, shape, type,
                               alpha);
  Tensor out = new_result(shape, type, x);
  if (out.numel() == 0) return out;
  if (x.numel() == 0 || y.numel() == 0) return out.zero_();
  contraction::fill_with_contraction(op, equation, x, y, out, alpha);
  return out;
}

}  // namespace paddle_ops
