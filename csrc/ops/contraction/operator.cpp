#include "ops/contraction/operator.h"

#include "ops/runtime.h"

namespace paddle_ops {

using at::Tensor;

at::ScalarType product_type(const char* op, const Tensor& x, const Tensor& y, const char* x_name,
                            const char* y_name) {
  for (const auto& [name, operand] : {std::pair{x_name, &x}, std::pair{y_name, &y}}) {
    check_dense(op, name, *operand);
    TORCH_CHECK_TYPE(kernel_dtype(operand->scalar_type()), op, ": ", name, " is ",
                     dtype_name(operand->scalar_type()),
                     ", but must be float16, bfloat16, float32, ",
                     "float64, complex64, complex128, int32 or int64");
  }
  check_same_device(op, x_name, x, y_name, y);
  const at::ScalarType a = x.scalar_type(), b = y.scalar_type();
  if (a == b) return a;
  TORCH_CHECK_TYPE(c10::toRealValueType(a) == c10::toRealValueType(b), op, ": ", x_name, " is ",
                   dtype_name(a), " but ", y_name, " is ", dtype_name(b),
                   "; convert one of them with .to()");
  return x.is_complex() ? a : b;
}

void check_alpha(const char* op, double alpha, at::ScalarType type) {
  TORCH_CHECK_VALUE(
      !at::isIntegralType(type, false) || (alpha == std::trunc(alpha) && std::fabs(alpha) < 0x1p53),
      op, ": alpha is ", alpha, ", but must be a whole number below 2^53 for ", dtype_name(type));
}

namespace contraction {
namespace {

derivative::Rule derivatives_of(decltype(Declaration::product) product) {
  using derivative::Call;
  const auto of = [product](const Call& call) {
    return product(call.rank(0), call.rank(1), call.attributes);
  };
  return {Bilinear::save,
          [of](const Call& call, const Tensors& grads, derivative::Mask wanted) {
            return of(call).vjp(call.inputs[0], call.inputs[1], grads[0], call.specs, wanted);
          },
          [of](const Call& call, const Tensors& tangents) {
            return Tensors{of(call).jvp(call.inputs[0], call.inputs[1], tangents[0], tangents[1],
                                        call.outputs[0].sym_sizes())};
          }};
}

}  // namespace

Operator::Operator(Declaration declared)
    : paddle_ops::Operator({.schema = declared.schema,
                            .name = declared.name,
                            .form = "contraction",
                            .rule = derivatives_of(declared.product),
                            .autocast = declared.autocast,
                            .reads_lazy_views = true,
                            .stands_in_for = declared.stands_in_for}),
      declared_(std::move(declared)) {}

Operator::Product Operator::describe(c10::SymIntArrayRef x, c10::SymIntArrayRef y,
                                     Attributes attributes) const {
  const Bilinear product = declared_.product(x.size(), y.size(), attributes);
  return {product, declared_.shape(x, y, product.equation, attributes)};
}

Operator::Checked Operator::check(Arguments arguments) const {
  const Tensor &x = arguments[0].toTensor(), &y = arguments[1].toTensor();
  const at::ScalarType type = product_type(declared_.name, x, y);
  Checked checked{describe(x.sym_sizes(), y.sym_sizes(), arguments.slice(2)), type};
  check_alpha(declared_.name, checked.product.alpha, type);
  return checked;
}

Tensors Operator::run(Arguments arguments) const {
  const auto [product, type] = check(arguments);
  return {compute_contraction(declared_.name, arguments[0].toTensor(), arguments[1].toTensor(),
                              product.equation, C10_AS_INTARRAYREF_SLOW(product.shape), type,
                              product.alpha)};
}

Tensors Operator::meta(Arguments arguments) const {
  const auto [product, type] = check(arguments);
  return {at::empty_symint(product.shape, arguments[0].toTensor().options().dtype(type))};
}

Tensors Operator::reference(Arguments arguments) const {
  const at::ScalarType type = check(arguments).type;
  return {declared_.reference(arguments[0].toTensor().to(type), arguments[1].toTensor().to(type),
                              arguments.slice(2))};
}

}  // namespace contraction
}  // namespace paddle_ops
