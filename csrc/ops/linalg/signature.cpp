#include "ops/linalg/signature.h"

#include "ops/runtime.h"

namespace paddle_ops::linalg {
namespace {

std::vector<Signature::Term> parse_terms(std::string_view text) {
  std::vector<Signature::Term> terms;
  while (!text.empty()) {
    const size_t open = text.find('('), close = text.find(')');
    TORCH_INTERNAL_ASSERT(open < close && close != text.npos, "a bad signature: ", text);
    const size_t end = std::min(text.find(',', close), text.size());
    Signature::Term& term = terms.emplace_back();
    if (text[0] == '[') term.stacked = text[1] - '0';
    for (size_t i = open + 1; i < close; i += 2) term.axes += text[i];
    if (close + 1 < end) term.dtype = text.substr(close + 2, end - close - 2);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return terms;
}

at::ScalarType dtype_of(const Signature::Term& term, at::ScalarType first) {
  if (term.dtype.empty()) return first;
  if (term.dtype == "real") return c10::toRealValueType(first);
  TORCH_INTERNAL_ASSERT(term.dtype == "bool", "a bad dtype: ", term.dtype);
  return at::kBool;
}

}  // namespace

const c10::SymInt* Signature::Sizes::find(char axis) const {
  for (const auto& [letter, size] : core)
    if (letter == axis) return &size;
  return nullptr;
}

Shape<c10::SymInt> Signature::Sizes::shape_of(const Term& term) const {
  Shape<c10::SymInt> shape;
  if (term.stacked) shape.push_back(term.stacked);
  shape.append(batch);
  for (const char axis : term.axes) {
    TORCH_INTERNAL_ASSERT(find(axis), "no input has the axis ", axis);
    shape.push_back(*find(axis));
  }
  return shape;
}

Signature::Signature(std::string_view text, Dtypes dtypes, std::vector<std::string> names)
    : inputs_(parse_terms(text.substr(0, text.find("->")))),
      results_(parse_terms(text.substr(text.find("->") + 2))),
      names_(std::move(names)),
      dtypes_(dtypes) {}

Signature::Signature(std::string_view text, Dtypes dtypes, const c10::FunctionSchema& schema)
    : Signature(text, dtypes, std::vector<std::string>()) {
  for (const c10::Argument& argument : schema.arguments())
    if (argument.type()->kind() == c10::TypeKind::TensorType) names_.push_back(argument.name());
  TORCH_INTERNAL_ASSERT(
      inputs_.size() == names_.size() && results_.size() == schema.returns().size(),
      "the signature ", text, " does not fit the schema of ", schema.name());
}

Signature::Sizes Signature::check(const char* op, at::TensorList inputs) const {
  Sizes sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_dense(op, names_[i].c_str(), inputs[i]);
    if (i) check_same_device(op, names_[0].c_str(), inputs[0], names_[i].c_str(), inputs[i]);
    check_dtype(op, i, inputs);
    check_core(op, i, inputs[i], sizes);
    check_batch(op, i, inputs[i], sizes);
  }
  return sizes;
}

void Signature::check_dtype(const char* op, size_t i, at::TensorList inputs) const {
  const at::ScalarType type = inputs[i].scalar_type();
  if (i == 0) {
    const auto dtype = kernel_dtype(type);
    TORCH_CHECK_TYPE(dtype && !is_integer(*dtype), op, ": ", names_[0], " is ", dtype_name(type),
                     ", but must be float16, bfloat16, float32, float64, complex64 or complex128");
    TORCH_CHECK_TYPE(dtypes_ == Dtypes::with_16_bits || !is_16_bit_float(*dtype), op, ": ",
                     names_[0], " must be converted to float32 first");
  } else if (inputs_[i].dtype != "any") {
    const at::ScalarType wanted = dtype_of(inputs_[i], inputs[0].scalar_type());
    TORCH_CHECK_TYPE(type == wanted, op, ": ", names_[i], " must be ", dtype_name(wanted),
                     ", but is ", dtype_name(type));
  }
}

void Signature::check_core(const char* op, size_t i, const at::Tensor& input, Sizes& sizes) const {
  const std::string& axes = inputs_[i].axes;
  const c10::SymIntArrayRef shape = input.sym_sizes();
  TORCH_CHECK_VALUE(shape.size() >= axes.size(), op, ": ", names_[i], " needs at least ",
                    axes.size() == 1 ? "one axis" : "two axes", ", but has shape ", shape);
  TORCH_CHECK_VALUE(axes.size() < 2 || axes[0] != axes[1] || agree(shape.end()[-2], shape.back()),
                    op, ": ", names_[i], " ", shape, " is not square: its last two axes differ");
  for (size_t a = 0, d = shape.size() - axes.size(); a < axes.size(); ++a, ++d) {
    const c10::SymInt* known = sizes.find(axes[a]);
    TORCH_CHECK_VALUE(!known || agree(*known, shape[d]), op, ": axis ", d, " of ", names_[i], " ",
                      shape, " must have size ", *known, ", as in the inputs before it");
    if (!known) sizes.core.emplace_back(axes[a], shape[d]);
  }
}

void Signature::check_batch(const char* op, size_t i, const at::Tensor& input, Sizes& sizes) const {
  const auto own = input.sym_sizes().slice(0, input.dim() - inputs_[i].axes.size());
  Shape<c10::SymInt>& batch = sizes.batch;
  if (batch.empty()) return batch.append(own.begin(), own.end());
  if (own.size() > batch.size()) batch.insert(batch.begin(), own.size() - batch.size(), 1);
  for (size_t d = 0, place = batch.size() - own.size(); d < own.size(); ++d, ++place) {
    const auto size = broadcast(batch[place], own[d]);
    TORCH_CHECK_VALUE(size, op, ": the batches do not broadcast: axis ", d, " of ", names_[i], " ",
                      input.sym_sizes(), " has size ", own[d], ", not ", batch[place]);
    batch[place] = *size;
  }
}

void Signature::expand(Inputs& inputs, const Sizes& sizes) const {
  for (size_t i = 0; i < inputs.size() && inputs.size() > 1; ++i) {
    const Shape<c10::SymInt> shape = sizes.shape_of(inputs_[i]);
    if (!is_same_shape(inputs[i].sym_sizes(), shape)) inputs[i] = inputs[i].expand_symint(shape);
  }
}

Tensors Signature::new_results(const at::Tensor& first, const Sizes& sizes) const {
  Tensors results;
  for (const Term& term : results_)
    results.push_back(
        new_result_symint(sizes.shape_of(term), dtype_of(term, first.scalar_type()), first));
  return results;
}

}  // namespace paddle_ops::linalg
