// From tensors to a problem for the planner.
#include <ATen/Context.h>

#include "ops/checks.h"
#include "ops/contraction/axes.h"
#include "ops/contraction/run.h"
#include "ops/runtime.h"

namespace paddle_ops::contraction {

AxisList list_axes(const char* op, const Equation& equation, const Tensor& x, const Tensor& y,
                   at::IntArrayRef shape) {
  Shape<int64_t> dense{1}, lengths;
  dense.resize(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) dense[d - 1] = uint64_t(dense[d]) * shape[d];
  const at::IntArrayRef sizes[] = {x.sizes(), y.sizes(), shape},
                        strides[] = {x.strides(), y.strides(), dense};
  AxisList axes;
  for_each_axis(equation, {x.dim(), y.dim(), int64_t(shape.size())}, [&](const Dims& dims) {
    Axis axis{1, {}};
    for (int t = 0; t < 3; ++t) {
      if (dims[t] < 0 || sizes[t][dims[t]] == 1) continue;
      axis.size = sizes[t][dims[t]], axis.stride[t] = strides[t][dims[t]];
    }
    if (axis.size != 1) axes.push_back(axis), lengths.push_back(axis.size);
  });
  count_steps(op, lengths);
  return axes;
}

bool pose(Problem& problem, const Equation& equation, const AxisList& axes, const Tensor& x,
          const Tensor& y, c10::Device device, double alpha) {
  problem.is_of_matrices = !(equation.x.empty() && equation.y.empty() && equation.out.empty());
  problem.dtype = *kernel_dtype(x.scalar_type());
  problem.alpha = x.is_neg() == y.is_neg() ? alpha : -alpha;
  problem.conjugate[kX] = x.is_conj(), problem.conjugate[kY] = y.is_conj();
  if (device.is_cpu()) problem.threads = at::get_num_threads();
  problem.allows_tf32 = device.is_cuda() && may_round_in_blas(x.scalar_type(), device);
  return std::all_of(axes.begin(), axes.end(), [&](const Axis& axis) { return problem.add(axis); });
}

Tensor view_along(const Tensor& tensor, c10::ArrayRef<Axis> axes, int which, int64_t offset) {
  Shape<int64_t> sizes, strides;
  for (const Axis& axis : axes) sizes.push_back(axis.size), strides.push_back(axis.stride[which]);
  if (offset == 0 && tensor.sizes().equals(sizes) && tensor.strides().equals(strides))
    return tensor;
  return tensor.as_strided(sizes, strides, tensor.storage_offset() + offset);
}

}  // namespace paddle_ops::contraction

bool paddle_ops::may_round_in_blas(at::ScalarType type, c10::Device device) {
  if (c10::toRealValueType(type) != at::kFloat) return false;
  const at::Float32Precision precision = at::globalContext().float32Precision(
      device.is_cpu() ? at::Float32Backend::MKLDNN : at::Float32Backend::CUDA,
      at::Float32Op::MATMUL);
  return precision == at::Float32Precision::TF32 || precision == at::Float32Precision::BF16;
}
