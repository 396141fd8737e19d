#include "ops/reroute/outlook.h"

#include "ops/contraction/matmul.h"
#include "ops/contraction/run.h"
#include "ops/kernels.h"
#include "ops/reroute/levels.h"
#include "ops/thresholds.h"
#include "plan/contraction/planner.h"
#include "plan/contraction/rerouting.h"

namespace paddle_ops::reroute {

using at::Tensor;

Setting Setting::of(at::TensorList operands) {
  Setting setting{operands[0].device(), are_transformed(operands)};
  setting.is_trained = std::any_of(operands.begin(), operands.end(), derivative::is_recorded);
  return setting;
}

bool are_factors(at::TensorList operands, c10::Device device) {
  const Tensor& first = operands[0];
  const auto dtype = kernel_dtype(first.scalar_type());
  return dtype && (device.is_cpu() || (device.is_cuda() && !is_integer(*dtype))) &&
         std::all_of(operands.begin(), operands.end(), [&](const Tensor& other) {
           return other.scalar_type() == first.scalar_type() && other.device() == first.device();
         });
}

Reason decline_contraction(const Tensor& x, const Tensor& y, const Equation& equation,
                           at::IntArrayRef shape, Rival rival, Setting setting) {
  using namespace contraction;
  if (x.numel() == 0 || y.numel() == 0) return kTooLittle;
  Problem problem;
  if (!pose(problem, equation, list_axes("matmul", equation, x, y, shape), x, y, setting.device))
    return "the operands have too many axes";
  const Thresholds& thresholds = thresholds_for(setting.device).contraction;
  if (setting.is_transformed && !is_worth_a_slow_call(problem, thresholds)) return kTooLittle;
  if (rival != Rival::expansion && !setting.is_dynamic && !is_worth_rerouting(problem, thresholds))
    return kTooLittle;
  const bool may_fuse = setting.may_write_loop || thresholds.fuses_vectors || !problem.k.rank();
  if (setting.is_compiled && may_fuse && is_better_fused(problem, thresholds, setting.is_trained))
    return kFused;
  if (rival == Rival::multiply && is_better_elementwise(problem, thresholds, setting.is_trained))
    return "torch is as fast on this product without a sum";
  switch (plan(problem, thresholds).kernel) {
    case Kernel::blas:  // as torch would, but on views
      return rival == Rival::blas ? kTooLarge : nullptr;
    case Kernel::map:
      return map_family.on(setting.device, problem.dtype) ? nullptr : kNoKernels;
    default:
      return contraction_family.on(setting.device, problem.dtype) ? nullptr : kNoKernels;
  }
}

bool expands(const Tensor& x, const Tensor& y) {
  const auto batch = [](const Tensor& t) { return t.sizes().slice(0, t.dim() - 2); };
  if (std::min(x.dim(), y.dim()) <= 2) return false;
  for (int64_t back = 1; back <= std::max(x.dim(), y.dim()) - 2; ++back) {
    const auto size = [&](const Tensor& t) {
      return back + 2 > t.dim() ? 1 : batch(t).end()[-back];
    };
    if (size(x) != size(y)) return true;
  }
  return false;
}

bool is_thin(const Tensor& x, const Tensor& y, c10::Device device) {
  const int64_t most = thresholds_for(device).contraction.rerouted_thin_side;
  const int64_t m = x.dim() > 1 ? x.size(-2) : 1, n = y.dim() > 1 ? y.size(-1) : 1;
  return (m > most) + (n > most) + (x.size(-1) > most) <= 1;
}

Reason decline_matmul(const Tensor& x, const Tensor& y, Setting setting, Shape<int64_t>& shape) {
  if (!are_factors({x, y}, setting.device)) return kArguments;
  try {
    shape = matmul_shape("matmul", x.sizes(), y.sizes(), false, false);
  } catch (const c10::ValueError&) {
    return kArguments;
  }
  return decline_contraction(x, y, matmul_equation(x.dim(), y.dim(), false, false), shape,
                             expands(x, y) ? Rival::expansion : Rival::blas, setting);
}

Reason decline_einsum(const contraction::Subscripts& subscripts,
                      const contraction::Network& network, at::TensorList operands,
                      Setting setting) {
  // No step has more work than this, and small calls should be declined quickly.
  double work = 1;
  for (const c10::SymInt& length : subscripts.lengths) work *= length.expect_int();
  if (!setting.is_dynamic && work < thresholds_for(setting.device).contraction.rerouted_batch)
    return kTooLittle;
  const at::ScalarType type = operands[0].scalar_type();
  Tensors outlines;
  for (const Tensor& operand : operands)
    outlines.push_back(at::detail::empty_strided_meta(operand.sizes(), operand.strides(), type));
  Reason reason = kTooLittle;
  const auto judge = [&](const Tensor& x, const Tensor& y, const Equation& equation,
                         c10::SymIntArrayRef traced_shape) -> Tensor {
    const auto shape = C10_AS_INTARRAYREF_SLOW(traced_shape);
    if (reason) {
      const auto is_summed = [&](char axis) {
        return equation.out.find(axis) == equation.out.npos && x.size(equation.x.find(axis)) > 1;
      };
      const bool sums = std::any_of(equation.x.begin(), equation.x.end(), is_summed);
      const Reason found =
          decline_contraction(x, y, equation, shape, sums ? Rival::blas : Rival::multiply, setting);
      if (found != kTooLittle) reason = found;
    }
    return at::detail::empty_meta(shape, type);
  };
  take_steps(subscripts, network, outlines, subscripts.output, judge);
  return reason;
}

}  // namespace paddle_ops::reroute
