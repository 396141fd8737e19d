// The derivatives of the elementwise operators.
//
// The private operator _map_gradient(g, x, y, z, name, shapes..., mask) runs an operator's Gradient
// functor on aligned inputs, and sums result i to shape i. In place of an input that the wanted
// results do not depend on, and which was therefore not saved, it is given g again.
#include <ATen/ExpandUtils.h>

#include "math/map/elementwise.h"
#include "ops/map/elementwise.h"
#include "ops/map/run.h"
#include "ops/registry/operator.h"

namespace paddle_ops::elementwise {
namespace derivatives {
namespace {

using at::Tensor;
using c10::SymIntArrayRef;
using namespace derivative;
using Shapes = std::array<Shape<c10::SymInt>, 3>;

constexpr const char* kOp = "elementwise_grad";

Tensor conjugate(const Tensor& tensor) { return tensor.defined() ? tensor.conj() : tensor; }

Tensors conjugates(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = conjugate(tensor);
  return tensors;
}

Tensor summed_to(const Tensor& term, SymIntArrayRef shape, SymIntArrayRef full) {
  return term.defined() ? term.expand_symint(full).sum_to_size_symint(shape) : term;
}

// ---- _map_gradient

// A checked call.
struct GradientCall {
  const Declaration& op;
  Operands operands;  // g, and the inputs that the functor takes
  Shape<c10::SymInt> shape;
  at::ScalarType type;

  GradientCall(at::TensorList tensors, std::string_view name) : op(declaration_named(name)) {
    TORCH_CHECK_VALUE(op.gradient_inputs, kOp, ": ", op.name, " has no gradient");
    operands.append(tensors.begin(), tensors.begin() + op.gradient_inputs);
    shape = Alignment(kOp, {"g", "x", "y", "z"}, operands, -1).shape();
    type = tensors[0].scalar_type();
    TORCH_CHECK_TYPE(kernel_dtype(type) && (at::isFloatingType(type) ||
                                            (at::isComplexType(type) && op.kinds & kComplexes)),
                     kOp, ": ", op.name, " has no gradient in ", dtype_name(type));
  }

  // A 0-D operand may be wider than the result, so its sum is not rounded to 16 bits.
  at::ScalarType type_of(SymIntArrayRef wanted) const {
    return wanted.empty() ? at::toOpMathType(type) : type;
  }

  Tensors inputs() const {
    Tensors inputs(operands.begin() + 1, operands.end());
    inputs.resize(op.inputs.size());
    return for_formulas(op, inputs, type);
  }
  Tensor cotangent() const { return operands[0].to(at::toOpMathType(type)); }

  Tensor by_formula(int i, SymIntArrayRef wanted) const {
    const Tensor term =
        summed_to(op.formulas.slope(i, conjugates(inputs()), cotangent()), wanted, shape);
    const Tensor result = term.defined() ? term.to(type_of(wanted), false, /*copy=*/true)
                                         : operands[0].new_zeros_symint(wanted, type_of(wanted));
    return in_order(result, memory_order(operands, shape.size()));
  }
};

// The arguments of _map_gradient.
struct GradientArguments {
  Operands tensors;
  std::string_view name;
  Shapes shapes;
  Mask mask;

  explicit GradientArguments(Arguments arguments) : name(arguments[4].toStringView()) {
    for (int i = 0; i < 4; ++i) tensors.push_back(arguments[i].toTensor());
    const auto wanted = arguments[8].toListRef();
    TORCH_CHECK_VALUE(wanted.size() == 3, kOp, ": mask needs 3 values, but has ", wanted.size());
    for (int i = 0; i < 3; ++i)
      shapes[i] = sizes_in(arguments[5 + i]), mask[i] = wanted[i].toBool();
  }
};

Tensors gradients_by_formula(const GradientCall& checked, const GradientArguments& given) {
  Tensors outputs(3);
  for (size_t i = 0; i < checked.op.inputs.size(); ++i)
    if (given.mask[i]) outputs[i] = checked.by_formula(i, given.shapes[i]);
  return outputs;
}

Tensors compute_gradients(const GradientArguments& given, bool traced) {
  const GradientCall checked(given.tensors, given.name);
  const Declaration& op = checked.op;
  for (size_t i = 0; i < op.inputs.size(); ++i)
    TORCH_CHECK_VALUE(!given.mask[i] || at::is_expandable_to(given.shapes[i], checked.shape), kOp,
                      ": cannot sum ", SymIntArrayRef(checked.shape), " to ",
                      SymIntArrayRef(given.shapes[i]));
  const BroadcastCall call(kOp, checked.operands, checked.shape, checked.type,
                           op.condition < 0 ? -1 : op.condition + 1);
  const c10::Device device = placed_operand(checked.operands).device();
  std::optional<KernelScope> scope;
  if (!traced) scope.emplace(device);
  if (!traced && !map_kernels(device, checked.type)) return gradients_by_formula(checked, given);
  Tensors outputs(3);
  for (size_t i = 0; i < op.inputs.size(); ++i)
    if (given.mask[i])
      outputs[i] = call.new_output(given.shapes[i], checked.type_of(given.shapes[i]));
  if (traced) return outputs;
  const int functor = functor_for(op, at::TensorList(given.tensors).slice(1), checked.type,
                                  Mask().set(1, given.mask[1]));
  const bool ran = run_functor(op.name, functor, /*gradient=*/true, call, device,
                               {outputs.data(), op.inputs.size()});
  return ran ? outputs : gradients_by_formula(checked, given);
}

Tensors map_gradient(const Declaration& op, const Tensor& g, const Tensor& x, const Tensor& y,
                     const Tensor& z, const Shapes& shapes, Mask mask) {
  static const Operator& fused = find_operator("_map_gradient");
  return fused(g, x, y, z, op.name, SymIntArrayRef(shapes[0]), SymIntArrayRef(shapes[1]),
               SymIntArrayRef(shapes[2]), std::array<bool, 3>{mask[0], mask[1], mask[2]});
}

// A quotient's change along its divisor. Autograd's derivative of the formula would overflow early,
// and that of _map_gradient does not.
Tensor along_divisor(const Declaration& op, const Tensors& inputs, const Tensor& tangent) {
  const Operands operands{tangent, inputs[0], inputs[1]};
  const auto shape = Alignment(kOp, {"g", "x", "y"}, operands, -1).shape();
  const Tensor g = tangent.conj().to(placed_operand(operands).device()).expand_symint(shape);
  return map_gradient(op, g, inputs[0], inputs[1], inputs[1], {{{}, shape, {}}}, 0b10)[1].conj();
}

// The sum of each input's slope times its tangent.
Tensor total_change(const Declaration& op, const Tensors& inputs, const Tensors& tangents) {
  Tensor total;
  for (size_t i = op.condition + 1; i < inputs.size(); ++i)
    if (tangents[i].defined())
      total = plus(total, op.place == place_of<Divide>() && i == 1
                              ? along_divisor(op, inputs, tangents[i])
                              : op.formulas.slope(i, inputs, tangents[i]));
  return total;
}

// The change of result i, before it is summed, along tangents of the inputs.
Tensor curved(const GradientCall& call, int i, const Tensors& tangents) {
  if (!call.op.formulas.curvature) return {};
  const Tensor change = call.op.formulas.curvature(i, call.inputs(), tangents);
  return change.defined() ? call.cotangent().mul(change.conj()) : change;
}

// A second derivative is symmetric, so both modes use the same formulas.
const Rule kGradientRule{
    [](Mask) { return Saved{0b1111, {}}; },
    [](const Call& call, const Tensors& grads, Mask wanted) {
      const GradientCall checked(call.inputs, call.attributes[0].toStringView());
      Tensors results(4);
      if (wanted[0]) results[0] = total_change(checked.op, checked.inputs(), grads);
      for (size_t i = 1; i < checked.operands.size(); ++i)
        if (wanted[i]) results[i] = curved(checked, i - 1, grads);
      for (size_t i = 0; i < checked.operands.size(); ++i) {
        const Spec& spec = call.specs[i];
        results[i] = as_gradient_of(spec.type, summed_to(results[i], spec.shape, checked.shape));
        if (wanted[i] && !results[i].defined())
          results[i] = call.inputs[i].new_zeros_symint(spec.shape);
      }
      return results;
    },
    [](const Call& call, const Tensors& tangents) {
      const GradientCall checked(call.inputs, call.attributes[0].toStringView());
      Tensors results(3);
      for (int i = 0; i < 3; ++i) {
        const Tensor& output = call.outputs[i];
        if (!output.defined()) continue;
        Tensor term = curved(checked, i, {tangents.begin() + 1, tangents.end()});
        if (tangents[0].defined())
          term =
              plus(term, checked.op.formulas.slope(i, conjugates(checked.inputs()), tangents[0]));
        if (term.defined())
          results[i] = summed_to(term, output.sym_sizes(), checked.shape)
                           .to(output.scalar_type(), false, /*copy=*/true);
      }
      return results;
    }};

struct GradientOperator final : Operator {
  GradientOperator()
      : Operator({.schema = "_map_gradient(Tensor g, Tensor x, Tensor y, Tensor z, str name, "
                            "SymInt[] x_shape, SymInt[] y_shape, SymInt[] z_shape, bool[3] mask) "
                            "-> (Tensor, Tensor, Tensor)",
                  .name = kOp,
                  .form = "map_gradient",
                  .rule = kGradientRule}) {}

  Tensors run(Arguments arguments) const override {
    return compute_gradients(GradientArguments(arguments), /*traced=*/false);
  }
  Tensors meta(Arguments arguments) const override {
    return compute_gradients(GradientArguments(arguments), /*traced=*/true);
  }
  Tensors reference(Arguments arguments) const override {
    const GradientArguments given(arguments);
    return gradients_by_formula({given.tensors, given.name}, given);
  }
};

const GradientOperator kMapGradient;

// ---- The operators' own rules

Mask inputs_read(const Declaration& op, Mask wanted) {
  Mask read;
  for (size_t i = 0; i < op.inputs.size(); ++i)
    if (wanted[i]) read |= op.formulas.reads[i];
  return read;
}

Shape<c10::SymInt> aligned_shape(Shape<c10::SymInt> shape, int64_t rank, int64_t axis) {
  if (axis != -1 && !shape.empty() && int64_t(shape.size()) < rank) shape.resize(rank - axis, 1);
  return shape;
}

Tensors gradients(const Declaration& op, const Tensors& inputs, c10::ArrayRef<Spec> specs,
                  int64_t axis, const Tensor& g, Mask wanted) {
  Tensors grads(3);
  Shapes shapes;
  Mask to_fuse;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!wanted[i]) continue;
    // Where g passes straight through, nothing is copied. A negation joins the pass that sums g.
    const bool joins_pass = op.place == place_of<Subtract>() && to_fuse.any();
    if (!op.formulas.reads[i] && is_same_shape(specs[i].shape, g.sym_sizes()) && !joins_pass)
      grads[i] = op.formulas.slope(i, {}, g);
    if (!op.gradient_inputs) grads[i] = g.new_zeros_symint(specs[i].shape);
    if (!grads[i].defined()) {
      to_fuse[i] = true,
      shapes[i] = aligned_shape({specs[i].shape.begin(), specs[i].shape.end()}, g.dim(), axis);
    }
  }
  if (to_fuse.any()) {
    const Mask read = inputs_read(op, to_fuse);
    const Tensor unread = g.requires_grad() ? g.detach() : g;
    const auto input = [&](int i) {
      return read[i] ? Alignment::view(inputs[i], g.dim(), axis) : unread;
    };
    const Tensors results = map_gradient(op, g, input(0), input(1), input(2), shapes, to_fuse);
    for (size_t i = 0; i < specs.size(); ++i)
      if (to_fuse[i])
        grads[i] = shapes[i].size() == specs[i].shape.size()
                       ? results[i]
                       : results[i].reshape_symint(specs[i].shape);
  }
  grads.resize(specs.size());
  for (size_t i = 0; i < specs.size(); ++i) grads[i] = as_gradient_of(specs[i].type, grads[i]);
  return grads;
}

Tensors tangents_of(const Declaration& op, const Call& call, const Tensors& given) {
  if (op.is_predicate) return {};
  const Tensor& output = call.outputs.back();
  const auto prepared = [&](Tensors tensors) {
    for (Tensor& tensor : tensors)
      tensor = Alignment::view(tensor, output.dim(), call.attributes[0].toInt());
    return for_formulas(op, tensors, output.scalar_type());
  };
  const Tensor change = total_change(op, prepared(call.inputs), prepared(given));
  Tensors tangents(call.outputs.size());
  // A copy, because a slope may be the input's own tangent.
  if (change.defined())
    tangents.back() =
        change.expand_symint(output.sym_sizes()).to(output.options(), false, /*copy=*/true);
  return tangents;
}

// For P.autograd.Elementwise.
std::tuple<std::optional<Tensor>, std::optional<Tensor>> elementwise_grad(
    const Tensor& x, const Tensor& y, const Tensor& dout, std::string_view name, int64_t axis,
    std::array<bool, 2> mask) {
  const Declaration& op = declaration_named(name);
  TORCH_CHECK_VALUE(op.inputs.size() == 2 && !op.is_predicate, kOp, ": ", op.name,
                    " has no gradient of two inputs");
  const Tensors inputs{x, y};
  const Alignment alignment(op.name, op.inputs, inputs, axis);
  check_companion(kOp, "dout", dout, alignment.shape(), common_type(op, inputs),
                  placed_operand(inputs));
  const Tensors grads = gradients(op, inputs, {Spec::of(x), Spec::of(y)}, axis, dout,
                                  Mask().set(0, mask[0]).set(1, mask[1]));
  const auto result = [&](int i) {
    return mask[i] ? std::optional(grads[i].to(inputs[i].options())) : std::nullopt;
  };
  return {result(0), result(1)};
}

const Composite kElementwiseGrad{
    "_elementwise_grad(Tensor x, Tensor y, Tensor dout, str name, int axis, bool[2] mask) "
    "-> (Tensor? dx, Tensor? dy)",
    calls<elementwise_grad>};

}  // namespace
}  // namespace derivatives

derivative::Rule rule_of(const Declaration& op) {
  using namespace derivatives;
  return {
      [&op](Mask wanted) { return Saved{inputs_read(op, wanted), {}}; },
      [&op](const Call& call, const Tensors& grads, Mask wanted) {
        // Of divmod's two results, only the remainder has a slope.
        const Tensor g =
            grads.back().defined() ? grads.back() : grads[0].new_zeros_symint(grads[0].sym_sizes());
        return gradients(op, call.inputs, call.specs, call.attributes[0].toInt(), g, wanted);
      },
      [&op](const Call& call, const Tensors& tangents) { return tangents_of(op, call, tangents); }};
}

}  // namespace paddle_ops::elementwise
