// The broadcasting kernel, for your own functor. This is the one public header; docs/functors.md
// describes it, and examples/custom_functor uses it.
//
//   struct Hypot {
//     template <class T>
//     PADDLE_OPS_INLINE T operator()(T x, T y) const { return std::sqrt(x * x + y * y); }
//   };
//   at::Tensor hypot(const at::Tensor& x, const at::Tensor& y, int64_t axis) {
//     return paddle_ops::broadcast_apply("hypot", Hypot{}, {x, y}, axis)[0];
//   }
//
// Compiled by a C++ compiler, these functions take CPU tensors; compiled by nvcc, CUDA tensors.
// Both take meta tensors. There is nothing to link.
#pragma once

#include <ATen/ops/real.h>

#include "ops/map/call.h"

#ifdef __CUDACC__
#include "cuda/map/map.h"
#define PADDLE_OPS_DEVICE_NAMESPACE on_cuda
#else
#include "cpu/map/map.h"
#define PADDLE_OPS_DEVICE_NAMESPACE on_cpu
#endif

namespace paddle_ops {
inline namespace PADDLE_OPS_DEVICE_NAMESPACE {
namespace functor_detail {

constexpr const char* kNames[] = {"x", "y", "z"};

template <class Functor>
void check_type(const char* op, at::ScalarType type) {
  TORCH_CHECK_TYPE(kind_of(type) & kKindsOf<Functor>, op, " is not defined for ", dtype_name(type));
}

template <bool Sums, class Functor>
void run(const char* op, const Functor& functor, const BroadcastCall& call,
         at::TensorList outputs) {
  static_assert(kConditionOf<Functor> < 0, "all inputs are promoted, so none can be a condition");
  const c10::Device device = outputs[0].device();
  if (device.is_meta()) return;
  const KernelScope scope(device);
#ifdef __CUDACC__
  TORCH_CHECK_VALUE(device.is_cuda(), op, " was compiled for CUDA, but its inputs are on ", device);
  static const Hardware gpu(Backend::cuda);
  static const map::Thresholds thresholds(gpu);
  call.run(
      outputs, map::FunctorKernels{/*rows=*/false, /*boxes=*/false}, thresholds,
      [&](const map::Job& job, const Runtime& runtime) { cuda::map<Sums>(functor, job, runtime); });
#else
  TORCH_CHECK_VALUE(device.is_cpu(), op, " was compiled for the CPU, but its inputs are on ",
                    device);
  static const Hardware processor(Backend::cpu, cpu::isa::kVectorBytes);
  static const map::Thresholds thresholds(processor);
  call.run(outputs, kernels_of_functor<Functor>(), thresholds,
           [&](const map::Job& job, const Runtime& runtime) { cpu::map(functor, job, runtime); });
#endif
}

}  // namespace functor_detail

// The functor's outputs, at every place of the inputs' broadcast shape. `op` names it in errors.
template <class Functor>
std::vector<at::Tensor> broadcast_apply(const char* op, const Functor& functor,
                                        at::TensorList inputs, int64_t axis = -1) {
  using namespace functor_detail;
  using S = SignatureOf<Functor>;
  static_assert(S::kInputs <= 3 && S::kOutputs <= map::kMostOutputs,
                "a functor takes up to three inputs, and gives up to four outputs");
  TORCH_CHECK_VALUE(inputs.size() == S::kInputs, op, " takes ", S::kInputs, " inputs, not ",
                    inputs.size());
  const Alignment alignment(op, kNames, inputs, axis);
  const at::ScalarType type = promoted_type(inputs);
  check_type<Functor>(op, type);
  const BroadcastCall call(op, alignment.views(), alignment.shape(), type, -1);
  std::vector<at::Tensor> outputs(S::kOutputs);
  for (at::Tensor& output : outputs)
    output = call.new_output(alignment.shape(), S::kIsPredicate ? at::kBool : working_type(type));
  run<false>(op, functor, call, outputs);
  for (at::Tensor& output : outputs) output = S::kIsPredicate ? output : output.to(type);
  return outputs;
}

// The functor takes the cotangent and then the inputs, and returns a gradient for each input. Each
// is summed to its input's shape as it is made. For several cotangents, add up a call for each.
template <class Functor>
std::vector<at::Tensor> broadcast_gradients(const char* op, const Functor& functor,
                                            const at::Tensor& cotangent, at::TensorList inputs,
                                            int64_t axis = -1) {
  using namespace functor_detail;
  using S = SignatureOf<Functor>;
  static_assert(S::kInputs == S::kOutputs + 1,
                "a gradient functor gives one output for each input");
  TORCH_CHECK_VALUE(inputs.size() == S::kOutputs, op, " takes ", S::kOutputs, " inputs, not ",
                    inputs.size());
  const Alignment alignment(op, kNames, inputs, axis);
  const at::ScalarType type = promoted_type(inputs);
  check_type<Functor>(op, type);
  TORCH_CHECK_TYPE(kind_of(type) >= kFloats, op, " has no gradient in ", dtype_name(type));
  check_companion(op, "the cotangent", cotangent, alignment.shape(), type, placed_operand(inputs));
  Operands operands{cotangent};
  operands.append(alignment.views());
  const BroadcastCall call(op, operands, alignment.shape(), type, -1);
  std::vector<at::Tensor> gradients;
  for (size_t i = 0; i < inputs.size(); ++i)
    gradients.push_back(call.new_output(operands[i + 1].sym_sizes(),
                                        inputs[i].dim() ? type : at::toOpMathType(type)));
  run<true>(op, functor, call, gradients);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const at::Tensor gradient = gradients[i].reshape_symint(inputs[i].sym_sizes());
    gradients[i] = (inputs[i].is_complex() ? gradient : at::real(gradient)).to(inputs[i].options());
  }
  return gradients;
}

}  // namespace PADDLE_OPS_DEVICE_NAMESPACE
}  // namespace paddle_ops
