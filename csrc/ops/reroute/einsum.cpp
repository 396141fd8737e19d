// torch.einsum and linalg.vecdot, on our kernels.
//
// An einsum takes torch's own steps, on views with the axes in torch's order. So its result and
// gradients have torch's strides, and only the copies into batches of matrices are gone.
#include <ATen/ops/_unsafe_view.h>

#include "ops/reroute/levels.h"
#include "ops/reroute/outlook.h"
#include "ops/reroute/stand_ins.h"
#include "ops/reroute/torchs_matmul.h"

namespace paddle_ops::reroute {
namespace sums {
namespace {

using at::Tensor;
using namespace contraction;

// The pairs of `path` count among the waiting terms. Without one, torch goes from left to right.
std::optional<Network> torchs_network(const Subscripts& subscripts, at::OptionalIntArrayRef path) {
  Network network = subscripts.network();
  const int64_t operands = subscripts.inputs.size();
  if (path && int64_t(path->size()) != 2 * (operands - 1)) return std::nullopt;
  for (int64_t step = 0; step + 1 < operands; ++step) {
    const std::vector<int>& waiting = network.waiting();
    if (!path) {
      network.multiply(step ? waiting.back() : 0, step + 1);
      continue;
    }
    const auto [i, j] = std::minmax({(*path)[2 * step], (*path)[2 * step + 1]});
    if (i < 0 || i == j || j >= int64_t(waiting.size())) return std::nullopt;
    network.multiply(waiting[i], waiting[j]);
  }
  return network;
}

// A tensor with an axis for each letter of the equation, in their order.
struct Aligned {
  Tensor tensor;
  Labels varying;
  bool is_users;  // a view of an operand, which its owner may change before the backward pass
};

Aligned aligned(const Subscripts& subscripts, int i, const Tensor& operand, Labels kept) {
  auto [tensor, axes] = with_diagonals(operand, subscripts.inputs[i]);
  for (const char letter : subscripts.letters)
    if (axes.find(letter) == axes.npos) tensor = tensor.unsqueeze(-1), axes += letter;
  const Term whole{tensor.permute(permutation(axes, subscripts.letters)), subscripts.letters};
  const Labels summed = subscripts.varying[i] & ~kept;
  return {summed_along(subscripts, whole, summed).tensor, kept, !summed};
}

// Torch's elementwise product follows its operands' layouts, and ours is always contiguous. This is
// true if neither operand gives torch cause to exchange two axes.
bool has_contiguous_product(const Tensor& x, const Tensor& y) {
  const auto size = [&](int64_t d) { return std::max(x.size(d), y.size(d)); };
  for (const Tensor* operand : {&x, &y}) {
    const auto stride = [&](int64_t d) {
      return operand->size(d) == size(d) ? operand->stride(d) : 0;
    };
    for (int64_t inner = 1; inner < x.dim(); ++inner)
      for (int64_t outer = 0; outer < inner && stride(inner); ++outer)
        if (stride(outer) &&
            std::pair(stride(outer), size(outer)) < std::pair(stride(inner), size(inner)))
          return false;
  }
  return true;
}

Tensor multiply(const Subscripts& subscripts, const Aligned& x, const Aligned& y) {
  const Labels all = x.varying | y.varying;
  if (all == x.varying || all == y.varying || !has_contiguous_product(x.tensor, y.tensor))
    return x.tensor.mul(y.tensor);
  return contract(x.tensor, y.tensor, {}, subscripts.shape(subscripts.letters, all));
}

Tensor multiply_and_sum(const Subscripts& subscripts, Aligned x, Aligned y, Labels kept) {
  const std::string& letters = subscripts.letters;
  std::string batch, m, n, k;
  for (const char letter : letters) {
    const Labels label = subscripts.label(letter);
    (!(x.varying & label) ? n : !(y.varying & label) ? m : kept & label ? batch : k) += letter;
  }
  if (!m.empty() && !n.empty() && letters.find(n.back()) < letters.find(m.front()))
    std::swap(x, y), std::swap(m, n);

  const auto count = [&](const std::string& axes) {
    const Shape<c10::SymInt> shape = subscripts.shape(axes, x.varying | y.varying);
    return c10::multiply_integers(C10_AS_INTARRAYREF_SLOW(shape));
  };
  const auto as_matrices = [&](const Aligned& term, const Aligned& other, const std::string& axes,
                               at::IntArrayRef flat) {
    Tensor view = term.tensor.permute(permutation(letters, axes));
    if (view.dim() == 2) view = view.unsqueeze(0);  // or its gradient would follow its layout
    const bool is_copied = !at::detail::computeStride(view.sizes(), view.strides(), flat);
    return term.is_users && is_copied ? copy_if_saved(view, other.tensor) : view;
  };
  const std::string x_axes = batch + m + k + n, y_axes = batch + k + n + m;
  const Tensor a = as_matrices(x, y, x_axes, {count(batch), count(m), count(k)});
  const Tensor b = as_matrices(y, x, y_axes, {count(batch), count(k), count(n)});
  return contract(a, b, {x_axes, y_axes, x_axes}, subscripts.shape(x_axes, kept))
      .permute(permutation(x_axes, letters));
}

Tensor in_torchs_steps(const Subscripts& subscripts, const Network& network,
                       std::vector<Aligned> terms) {
  for (const Step& step : network.steps()) {
    const Aligned x = std::move(terms[step.x]), y = std::move(terms[step.y]);
    terms.push_back({step.kept == (x.varying | y.varying)
                         ? multiply(subscripts, x, y)
                         : multiply_and_sum(subscripts, x, y, step.kept),
                     step.kept, false});
  }
  const Tensor& out = terms.back().tensor;
  return subscripts.letters == subscripts.output
             ? out
             : out.view_symint(subscripts.shape(subscripts.output));
}

// Torch's tangent has a graph whenever an operand has, even one that the tangent does not depend
// on.
bool are_dual(at::TensorList operands) {
  return std::any_of(operands.begin(), operands.end(), derivative::has_tangent) &&
         std::any_of(operands.begin(), operands.end(), derivative::is_recorded);
}

}  // namespace
}  // namespace sums

std::optional<at::Tensor> einsum(std::string_view equation, at::TensorList operands,
                                 at::OptionalIntArrayRef path) {
  using namespace sums;
  std::optional<Subscripts> subscripts;
  std::optional<Network> network;
  std::vector<Aligned> terms;
  const auto align = [&] {
    for (size_t i = terms.size(); i < operands.size(); ++i)
      terms.push_back(aligned(*subscripts, i, operands[i], network->axes_of(i)));
  };
  const auto decline = [&]() -> Reason {
    const Setting setting = Setting::of(operands);
    // Torch promotes some sums of integers, and not others.
    if (!are_factors(operands, setting.device) ||
        at::isIntegralType(operands[0].scalar_type(), true))
      return kUnlisted;
    try {
      network = torchs_network(subscripts.emplace(equation, operands), path);
    } catch (const c10::ValueError&) {
    }
    if (!network) return kArguments;
    if (is_autocast_pending(operands[0]) || is_counting_flops() || are_dual(operands))
      return kUnlisted;
    const Reason reason = decline_einsum(*subscripts, *network, operands, setting);
    if (reason) return setting.is_transformed ? kUnlisted : reason;
    if (operands.size() > 2 || subscripts->letters != subscripts->output) return nullptr;
    align();
    return has_contiguous_product(terms[0].tensor, terms[1].tensor)
               ? nullptr
               : "torch would permute the result";
  };
  if (operands.size() < 2 || !takes_with_derivatives("einsum", operands, decline))
    return std::nullopt;
  align();
  return in_torchs_steps(*subscripts, *network, std::move(terms));
}

std::optional<at::Tensor> vecdot(const at::Tensor& x, const at::Tensor& y, int64_t axis) {
  using namespace sums;
  const int64_t rank = std::max(x.dim(), y.dim());
  const bool is_last = (axis == -1 || axis == rank - 1) && x.dim() && y.dim();
  const Equation equation{is_last ? "k" : "", is_last ? "k" : "", "", x.is_complex()};
  Shape<int64_t> shape(rank, 1), kept;
  const auto decline = [&]() -> Reason {
    const Setting setting = Setting::of({x, y});
    if (!are_factors({x, y}, setting.device) || at::isIntegralType(x.scalar_type(), true) ||
        axis < -rank || axis >= rank)
      return kArguments;
    for (const Tensor* operand : {&x, &y})
      for (int64_t back = 1; back <= operand->dim(); ++back) {
        const auto size = broadcast(shape.end()[-back], operand->size(-back));
        if (!size) return kArguments;
        shape.end()[-back] = *size;
      }
    kept = shape, kept[(axis + rank) % rank] = 1;
    shape.erase(shape.begin() + (axis + rank) % rank);
    if (is_last) kept = shape;
    if (rank == 1) return "torch is as fast on one pair of vectors";
    if (is_counting_flops()) return kFlops;
    if (is_autocast_pending(x) || are_dual({x, y})) return kUnlisted;
    if (x.sizes() != y.sizes() && may_round_in_blas(x.scalar_type(), setting.device))
      return "torch's would not use TF32";
    return decline_contraction(x, y, equation, kept, Rival::multiply, setting);
  };
  if (!takes_with_derivatives("vecdot", {x, y}, decline)) return std::nullopt;
  const Tensor out = contract(x, y, equation, c10::fromIntArrayRefSlow(kept));
  return is_last ? out : at::_unsafe_view(out, shape);
}

}  // namespace paddle_ops::reroute
