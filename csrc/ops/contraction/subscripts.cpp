#include "ops/contraction/subscripts.h"

namespace paddle_ops::contraction {
namespace subscripts {
namespace {

constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr char kEllipsis = '.';

// A letter or an ellipsis, and its place in the equation.
struct Mark {
  char letter;
  size_t place;
};

struct Marks : c10::SmallVector<Mark, 8> {
  size_t start = 0;

  int64_t count(char letter) const {
    return std::count_if(begin(), end(), [&](Mark mark) { return mark.letter == letter; });
  }
  int64_t named() const { return size() - count(kEllipsis); }
};

class Text {
 public:
  explicit Text(std::string_view equation) : equation_(equation) {
    for (size_t i = 0; i < equation.size(); ++i) {
      Marks& marks = output ? *output : inputs.back();
      const auto starts = [&](std::string_view word) {
        return equation.substr(i, word.size()) == word;
      };
      if (kAlphabet.find(equation[i]) != kAlphabet.npos) {
        marks.push_back({equation[i], i});
      } else if (starts("...")) {
        if (marks.count(kEllipsis)) fail(i, "one term cannot have a second ellipsis");
        marks.push_back({kEllipsis, i}), i += 2;
      } else if (starts(",") || starts("->")) {
        if (output) fail(i, "there can only be one output");
        i += starts("->");
        (equation[i] == ',' ? inputs.emplace_back() : output.emplace()).start = i + 1;
      } else if (!starts(" ")) {
        fail(i, "a label must be one of the letters a-z and A-Z, or an ellipsis '...'");
      }
    }
  }

  template <class... Words>
  [[noreturn]] void fail(size_t place, const Words&... cause) const {
    TORCH_CHECK_VALUE(false, "einsum: ", cause..., "\n  ", equation_, "\n  ",
                      std::string(place, ' '), "^");
  }

  int64_t uses(char letter) const {
    int64_t total = 0;
    for (const Marks& marks : inputs) total += marks.count(letter);
    return total;
  }

  std::vector<Marks> inputs{1};
  std::optional<Marks> output;

 private:
  std::string_view equation_;
};

// Letters for the axes under the longest ellipsis.
std::string ellipsis_letters(const Text& text, at::TensorList operands) {
  std::string spare, needed;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Marks& marks = text.inputs[i];
    const int64_t unnamed = operands[i].dim() - marks.named();
    if (marks.count(kEllipsis) ? unnamed < 0 : unnamed != 0)
      text.fail(marks.start, "operand ", i, " has shape ", operands[i].sym_sizes(), ", but ",
                marks.named(), marks.named() == 1 ? " label" : " labels");
    needed.resize(std::max<size_t>(needed.size(), unnamed));
  }
  for (const char letter : kAlphabet)
    if (spare.size() < needed.size() && !text.uses(letter)) spare += letter;
  TORCH_CHECK_VALUE(spare.size() == needed.size(), "einsum: the operands have more than ",
                    kAlphabet.size(), " different axes");
  return spare;
}

std::string output_letters(const Text& text, const std::string& ellipsis) {
  std::string letters = text.output ? "" : ellipsis;
  if (!text.output) {
    for (const char letter : kAlphabet)
      if (text.uses(letter) == 1) letters += letter;
    return letters;
  }
  for (const auto [letter, place] : *text.output) {
    if (letter == kEllipsis) {
      letters += ellipsis;
      continue;
    }
    if (!text.uses(letter)) text.fail(place, "label '", letter, "' of the output is in no operand");
    if (letters.find(letter) != letters.npos)
      text.fail(place, "label '", letter, "' is in the output twice");
    letters += letter;
  }
  return letters;
}

}  // namespace
}  // namespace subscripts

Subscripts::Subscripts(std::string_view equation, at::TensorList operands) {
  using namespace subscripts;
  const Text text(equation);
  if (text.inputs.size() != operands.size())
    text.fail(text.inputs[std::min(operands.size(), text.inputs.size() - 1)].start,
              "the equation has terms for ", text.inputs.size(), " operands, but the call has ",
              operands.size());
  const std::string ellipsis = ellipsis_letters(text, operands);
  letters = output = output_letters(text, ellipsis);
  for (const char letter : ellipsis)
    if (letters.find(letter) == letters.npos) letters += letter;
  for (const char letter : kAlphabet)
    if (text.uses(letter) && letters.find(letter) == letters.npos) letters += letter;
  lengths.assign(letters.size(), 1);

  for (size_t i = 0; i < operands.size(); ++i) {
    std::string& axes = inputs.emplace_back();
    Labels& varies = varying.emplace_back();
    const c10::SymIntArrayRef sizes = operands[i].sym_sizes();
    const size_t unnamed = sizes.size() - text.inputs[i].named();
    for (const auto [mark, place] : text.inputs[i]) {
      const bool is_named = mark != kEllipsis;
      for (const char letter :
           is_named ? std::string{mark} : ellipsis.substr(ellipsis.size() - unnamed)) {
        const c10::SymInt& size = sizes[axes.size()];
        c10::SymInt& length = lengths[letters.find(letter)];
        if (const size_t first = axes.find(letter);
            first != axes.npos && !agree(sizes[first], size))
          text.fail(place, "label '", letter, "' takes a diagonal of operand ", i,
                    ", but has sizes ", sizes[first], " and ", size);
        const auto both = broadcast(length, size);
        if (!both)
          text.fail(place,
                    is_named ? c10::str("label '", letter, "'") : "an axis under the ellipsis",
                    " has size ", size, " in operand ", i, ", but ", length, " in an earlier one");
        length = *both, axes += letter;
        if (!is_one(size)) varies |= label(letter);
      }
    }
  }
}

Shape<c10::SymInt> Subscripts::shape(std::string_view axes, Labels kept) const {
  Shape<c10::SymInt> sizes;
  for (const char letter : axes)
    sizes.push_back(kept & label(letter) ? lengths[letters.find(letter)] : 1);
  return sizes;
}

Term with_diagonals(const at::Tensor& operand, std::string_view axes) {
  Term term{operand, {}};
  for (const char letter : axes) {
    const size_t first = term.axes.find(letter);
    if (first == term.axes.npos) {
      term.axes += letter;
    } else {
      term.tensor = term.tensor.diagonal(0, first, term.axes.size()).movedim(-1, first);
    }
  }
  return term;
}

Term summed_along(const Subscripts& subscripts, Term term, Labels summed) {
  Shape<int64_t> dims;
  for (size_t d = 0; d < term.axes.size(); ++d)
    if (summed & subscripts.label(term.axes[d])) dims.push_back(d);
  if (summed) term.tensor = term.tensor.sum(at::IntArrayRef(dims), true, term.tensor.scalar_type());
  return term;
}

Shape<int64_t> permutation(std::string_view from, std::string_view to) {
  Shape<int64_t> places;
  for (const char letter : to) places.push_back(from.find(letter));
  return places;
}

}  // namespace paddle_ops::contraction
