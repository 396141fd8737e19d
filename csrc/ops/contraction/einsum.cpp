#include "ops/contraction/einsum.h"

#include "ops/registry/operator.h"

namespace paddle_ops::contraction {
namespace einsum {
namespace {

using at::Tensor;

// Never destroyed, since Python may be gone by then.
auto& guess_size = *new std::function<int64_t(c10::SymInt)>;

int64_t likely(const c10::SymInt& size) {
  return size.is_heap_allocated() ? guess_size(size) : size.as_int_unchecked();
}

// The larger term's axes lead, so that its batch stays outermost and small matrices stay whole.
std::string axes_of_product(const Subscripts& subscripts, const Term& x, const Term& y,
                            Labels kept) {
  const bool y_leads = likely(x.tensor.sym_numel()) < likely(y.tensor.sym_numel());
  std::string axes;
  for (const char letter : y_leads ? y.axes + x.axes : x.axes + y.axes)
    if (kept & subscripts.label(letter) && axes.find(letter) == axes.npos) axes += letter;
  return axes;
}

Term first_term(const Subscripts& subscripts, const Network& network, at::TensorList operands,
                int i) {
  return summed_along(subscripts, with_diagonals(operands[i], subscripts.inputs[i]),
                      subscripts.varying[i] & ~network.axes_of(i));
}

// A real tensor may meet a complex one of its precision, as in matmul.
void check_operands(at::TensorList operands) {
  TORCH_CHECK_VALUE(!operands.empty(), "einsum: there must be at least one operand");
  for (size_t i = 0; i < operands.size(); ++i)
    product_type("einsum", operands[0], operands[i], "operand 0",
                 ("operand " + std::to_string(i)).c_str());
}

// Paddle's labels have no case. An equation that makes sense with them as they are is torch's.
Subscripts in_either_grammar(std::string_view equation, at::TensorList operands) {
  try {
    return {equation, operands};
  } catch (const c10::ValueError& as_written) {
    std::string lowered(equation);
    for (char& letter : lowered) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
    try {
      return {lowered, operands};
    } catch (const c10::ValueError&) {
      throw as_written;
    }
  }
}

Tensor einsum(std::string_view equation, at::TensorList operands) {
  check_operands(operands);
  const Subscripts subscripts = in_either_grammar(equation, operands);
  if (operands.size() > 1) return contract_all(subscripts, operands, subscripts.output);
  const Term term = first_term(subscripts, subscripts.network(), operands, 0);
  Tensor out = term.tensor.permute(permutation(term.axes, subscripts.letters));
  while (out.dim() > int64_t(subscripts.output.size())) out = out.squeeze(-1);
  return out;
}

const Composite kEinsum{"einsum(str equation, Tensor[] operands) -> Tensor", calls<einsum>,
                        Autocast::lower_precision};

}  // namespace
}  // namespace einsum

void set_size_guesser(std::function<int64_t(c10::SymInt)> guess) {
  einsum::guess_size = std::move(guess);
}

Network cheapest_network(const Subscripts& subscripts) {
  Network network = subscripts.network();
  std::vector<double> lengths;
  for (const c10::SymInt& length : subscripts.lengths) lengths.push_back(einsum::likely(length));
  network.finish_cheaply(lengths);
  return network;
}

at::Tensor take_steps(const Subscripts& subscripts, const Network& network, at::TensorList operands,
                      const std::string& output, Multiply multiply) {
  std::vector<Term> terms;
  for (size_t i = 0; i < operands.size(); ++i)
    terms.push_back(einsum::first_term(subscripts, network, operands, i));
  for (const Step& step : network.steps()) {
    const Term x = std::move(terms[step.x]), y = std::move(terms[step.y]);
    const bool is_last = &step == &network.steps().back();
    const std::string axes =
        is_last ? output : einsum::axes_of_product(subscripts, x, y, step.kept);
    terms.push_back(
        {multiply(x.tensor, y.tensor, {x.axes, y.axes, axes}, subscripts.shape(axes)), axes});
  }
  return terms.back().tensor;
}

at::Tensor contract_all(const Subscripts& subscripts, at::TensorList operands,
                        const std::string& output) {
  return take_steps(subscripts, cheapest_network(subscripts), operands, output,
                    [](const auto&... arguments) { return contract(arguments...); });
}

}  // namespace paddle_ops::contraction
