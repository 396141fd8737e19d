// From tensors to planned passes of the broadcast map. Users' own operators include this, so it has
// no source file.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/ops/empty_strided.h>

#include "math/map/functor_kernels.h"
#include "ops/map/alignment.h"
#include "ops/runtime.h"
#include "plan/map/planner.h"

namespace paddle_ops {

// The dtype whose kernels serve a dtype: small integers and bools go through wider ones.
inline at::ScalarType working_type(at::ScalarType type) {
  if (type == at::kUInt32) return at::kLong;
  return at::isIntegralType(type, true) && at::elementSize(type) < 4 ? at::kInt : type;
}

// 0 for a dtype that no functor can take.
inline int kind_of(at::ScalarType type) {
  if (!kernel_dtype(working_type(type))) return 0;
  if (at::isIntegralType(type, true)) return type == at::kBool ? kBools : kIntegers;
  return at::isComplexType(type) ? kComplexes : kFloats;
}

// One use of a functor on operands that broadcast as NumPy's do.
class BroadcastCall {
 public:
  // `type` is the operands' promoted dtype. Input `condition` stays a bool, and a constant is
  // never rounded to 16 bits.
  BroadcastCall(const char* op, Operands inputs, c10::SymIntArrayRef shape, at::ScalarType type,
                int condition)
      : op_(op),
        inputs_(std::move(inputs)),
        shape_(shape.begin(), shape.end()),
        order_(memory_order(inputs_, shape.size())),
        type_(type),
        condition_(condition) {}

  // The result is summed to `shape`, which broadcasts to the call's. It may be a traced tensor.
  at::Tensor new_output(c10::SymIntArrayRef shape, at::ScalarType type) const {
    const at::Tensor& like = placed_operand(inputs_);
    if (std::is_sorted(order_.begin(), order_.end())) return new_result_symint(shape, type, like);
    const at::Tensor output = at::empty_strided_symint(shape, strides_in_order(shape, order_),
                                                       like.options().dtype(type));
    if (like.device().is_cpu()) prepare_pages(output);
    return output;
  }

  // Fills the outputs that are defined, which must be of the working type, bools, or 0-D sums in
  // the type of the arithmetic. launch(job, runtime) makes a pass. Sums of different shapes take a
  // pass each, unless the call is large and `in_one_pass` has a plan for it.
  template <class Launch>
  void run(at::TensorList outputs, map::FunctorKernels compiled, const map::Thresholds& thresholds,
           Launch launch, map::WholePlanner in_one_pass = nullptr) const {
    using namespace map;
    const c10::Device device = placed_operand(inputs_).device();
    const at::ScalarType working = working_type(type_);
    const at::IntArrayRef shape = C10_AS_INTARRAYREF_SLOW(shape_);
    const int64_t count = count_steps(op_, shape);
    if (count == 0) {
      for (const at::Tensor& output : outputs)
        if (output.defined()) output.zero_();
      return;
    }
    Job job{};
    at::Tensor tensors[kPosition];
    bool has_constants = false;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      check_storage(op_, inputs_[i]);
      const at::ScalarType type = int(i) == condition_ ? at::kBool : type_;
      if (is_constant(inputs_[i])) {
        has_constants = true;
        write_constant(job.constants[i], inputs_[i], type, int(i) == condition_);
      } else {
        tensors[i] = converted(converted(inputs_[i], type), int(i) == condition_ ? type : working)
                         .resolve_conj()
                         .resolve_neg();
        job.inputs[i] = tensors[i].const_data_ptr();
      }
    }
    const auto set_output = [&](size_t o, at::Tensor output) {
      job.outputs[o] = output.defined() ? output.mutable_data_ptr() : nullptr;
      tensors[kOutput + o] = std::move(output);
    };
    const auto is_wide = [&](const at::Tensor& t) {
      return t.element_size() > int64_t(at::elementSize(working));
    };
    if (in_one_pass && !has_constants &&
        count >= thresholds.hardware.specialised_bytes / int64_t(at::elementSize(working)) &&
        std::none_of(outputs.begin(), outputs.end(),
                     [&](const at::Tensor& t) { return t.defined() && is_wide(t); })) {
      for (size_t o = 0; o < outputs.size(); ++o) set_output(o, outputs[o]);
      const std::optional<Axes> axes = merged_axes(tensors, shape);
      if (axes && in_one_pass(job.plan, {*kernel_dtype(working), *axes, job}, thresholds))
        return void(launch(job, TorchRuntime(device)));
    }
    for (Operands left(outputs.begin(), outputs.end());;) {
      int summed = -1;
      for (size_t o = 0; o < left.size(); ++o) {
        const bool sums = left[o].defined() && (left[o].numel() < count || is_wide(left[o]));
        set_output(o, sums && summed >= 0 ? at::Tensor() : std::move(left[o]));
        if (sums && summed < 0) summed = kOutput + o;
      }
      if (std::none_of(job.outputs, job.outputs + left.size(), [](void* data) { return data; }))
        return;
      const std::optional<Axes> axes = merged_axes(tensors, shape);
      if (!axes) {
        run_expanded(outputs, compiled, thresholds, launch);
        return;
      }
      const TorchRuntime runtime(device);
      const int inputs = inputs_.size(), threads = runtime.threads();
      job.plan =
          plan({*kernel_dtype(working), *axes, inputs, summed, compiled, threads}, thresholds);
      job.wide_sum = summed >= 0 && is_wide(tensors[summed]);
      launch(job, runtime);
    }
  }

 private:
  void write_constant(unsigned char* to, const at::Tensor& constant, at::ScalarType type,
                      bool is_condition) const {
    const at::Scalar value =
        (at::isReducedFloatingType(type) ? constant : constant.to(type)).item();
    const auto write = [to](auto number) { std::memcpy(to, &number, sizeof number); };
    if (is_condition) return write(uint8_t{value.toBool()});
    switch (working_type(type)) {
      case at::kInt:
        return write(value.toInt());
      case at::kLong:
        return write(value.toLong());
      case at::kDouble:
        return write(value.toDouble());
      case at::kComplexFloat:
        return write(value.toComplexFloat());
      case at::kComplexDouble:
        return write(value.toComplexDouble());
      default:
        return write(static_cast<float>(value.toDouble()));
    }
  }

  // Nothing, if there are more than a plan holds.
  std::optional<map::Axes> merged_axes(const at::Tensor* tensors, at::IntArrayRef shape) const {
    map::Axes axes;
    for (const int64_t d : order_) {
      map::Axis axis{shape[d], {}};
      for (int slot = 0; slot < map::kPosition; ++slot) {
        const at::Tensor& tensor = tensors[slot];
        const int64_t own = tensor.defined() ? d + tensor.dim() - int64_t(shape.size()) : -1;
        if (own >= 0 && tensor.size(own) > 1) axis.stride[slot] = tensor.stride(own);
      }
      if (!axes.append(axis)) return std::nullopt;
    }
    return axes;
  }

  // For more axes than a plan holds. With every tensor at full size, they merge into one. ATen then
  // takes the sums, whose terms stay in the type of the arithmetic.
  template <class Launch>
  void run_expanded(at::TensorList outputs, map::FunctorKernels compiled,
                    const map::Thresholds& thresholds, Launch launch) const {
    Operands inputs, results;
    at::ScalarType type = type_;
    for (const at::Tensor& input : inputs_)
      inputs.push_back(is_constant(input) ? input : input.expand_symint(shape_).contiguous());
    for (const at::Tensor& output : outputs)
      if (output.defined() && output.sym_sizes() != c10::SymIntArrayRef(shape_))
        type = at::toOpMathType(type_);
    const BroadcastCall expanded(op_, inputs, shape_, type, condition_);
    for (const at::Tensor& output : outputs)
      results.push_back(!output.defined()
                            ? output
                            : expanded.new_output(shape_, output.scalar_type() == at::kBool
                                                              ? at::kBool
                                                              : working_type(type)));
    expanded.run(results, compiled, thresholds, launch);
    for (size_t o = 0; o < outputs.size(); ++o)
      if (outputs[o].defined()) outputs[o].copy_(results[o].sum_to_size(outputs[o].sizes()));
  }

  const char* op_;
  Operands inputs_;
  Shape<c10::SymInt> shape_;
  Shape<int64_t> order_;
  at::ScalarType type_;
  int condition_;
};

}  // namespace paddle_ops
