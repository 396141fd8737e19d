#include "ops/contraction/equation.h"

#include <c10/util/Exception.h>

namespace paddle_ops {

Equation Equation::parse(std::string_view text) {
  const size_t comma = text.find(','), arrow = text.find("->");
  TORCH_CHECK_VALUE(comma < arrow && arrow != text.npos,
                    "contract: equation must look like 'mk,kn->mn', not '", text, "'");
  Equation equation{text.substr(0, comma), text.substr(comma + 1, arrow - comma - 1),
                    text.substr(arrow + 2)};
  const auto take_star = [](std::string_view& term) {
    const bool starred = !term.empty() && term.back() == '*';
    term.remove_suffix(starred);
    return starred;
  };
  equation.conjugate_x = take_star(equation.x), equation.conjugate_y = take_star(equation.y);
  for (std::string_view term : {equation.x, equation.y, equation.out})
    for (size_t i = 0; i < term.size(); ++i)
      TORCH_CHECK_VALUE(term.find(term[i]) == i, "contract: equation '", text, "' repeats an axis");
  return equation;
}

std::string Equation::text() const {
  return std::string(x)
      .append(conjugate_x ? "*," : ",")
      .append(y)
      .append(conjugate_y ? "*->" : "->")
      .append(out);
}

std::array<std::string, 3> Equation::name_axes(const std::array<int64_t, 3>& ranks) const {
  const std::string used = text();
  std::string spare;
  for (const char first : {'a', 'A'})
    for (char letter = first; letter < first + 26; ++letter)
      if (used.find(letter) == used.npos) spare.insert(spare.begin(), letter);
  std::array<std::string, 3> names{std::string(x), std::string(y), std::string(out)};
  for (int t = 0; t < 3; ++t) {
    const size_t leading = ranks[t] - names[t].size();
    TORCH_CHECK_VALUE(leading <= spare.size(), "contract: a tensor of rank ", ranks[t],
                      " has more axes than there are letters");
    names[t].insert(0, spare, spare.size() - leading, leading);
  }
  return names;
}

}  // namespace paddle_ops
