#include "plan/contraction/plan.h"

#include <sstream>

namespace paddle_ops::contraction {

bool Problem::add(const Axis& axis) {
  // Leaves a kernel room to cut two of the result's axes in two.
  constexpr int kMostResultAxes = Axes::kCapacity - 2;
  const bool in_x = axis.stride[kX], in_y = axis.stride[kY];
  Axes& role = axis.stride[kOut] == 0 ? k : in_x == in_y ? batch : in_x ? m : n;
  return role.append(axis) && batch.rank() + m.rank() + n.rank() <= kMostResultAxes;
}

const char* name_of(Kernel kernel) {
  static constexpr const char* kNames[] = {
      "packed",      "boxes",         "widened",     "map",
      "direct",      "tiny",          "short_rows",  "columns",
      "scaled_rows", "combined_rows", "reduce",      "small_weights",
      "dots",        "short_dots",    "copied_dots", "copied_short_dots",
      "blas"};
  static_assert(std::size(kNames) == static_cast<int>(Kernel::blas) + 1);
  return kNames[static_cast<int>(kernel)];
}

std::string describe(const Plan& plan) {
  std::ostringstream text;
  const auto write_sizes = [&](const char* name, const Axes& axes) {
    text << ' ' << name << '=';
    if (axes.rank() == 0) text << 1;
    for (int i = 0; i < axes.rank(); ++i) text << (i ? "x" : "") << axes[i].size;
  };
  text << name_of(plan.kernel) << ' ' << info(plan.dtype).name;
  write_sizes("batch", plan.batch);
  write_sizes("M", plan.m);
  write_sizes("N", plan.n);
  write_sizes("K", plan.k);
  if (plan.kernel == Kernel::boxes) text << describe(plan.boxed);
  if (plan.parts > 1) text << " split_k=" << plan.parts;
  for (int operand : {kX, kY}) {
    if (plan.conjugate[operand]) text << " conj(" << "xy"[operand] << ')';
    if (plan.repack[operand].rank()) text << " repack(" << "xy"[operand] << ')';
  }
  if (plan.alpha != 1) text << " alpha=" << plan.alpha;
  return text.str();
}

}  // namespace paddle_ops::contraction
