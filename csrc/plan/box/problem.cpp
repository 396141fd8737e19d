#include "plan/box/problem.h"

#include <cstring>

namespace paddle_ops {
namespace {

// Any longer axis is open, and so is the outermost one from a much smaller size.
constexpr int64_t kLongestFixedAxis = 1024, kLargestFixedBatch = 16;

int outermost_axis(const BoxAxes& axes) {
  const auto span = [](const BoxAxes::Axis& axis) {
    return axis.size * *std::max_element(axis.stride.begin(), axis.stride.end());
  };
  const auto is_inside = [&](const auto& a, const auto& b) { return span(a) < span(b); };
  return std::max_element(axes.begin(), axes.end(), is_inside) - axes.begin();
}

int power_of_four_below(int64_t size) {
  int power = 1;
  while (power <= size / 4 && power < 1 << 28) power *= 4;
  return power;
}

}  // namespace

BoxProblem::BoxProblem(DType dtype, const BoxAxes& axes, int inputs, int results, int aligned,
                       const Hardware& gpu)
    : dtype(dtype),
      inputs(inputs),
      results(results),
      aligned(aligned),
      compute_capability(gpu.compute_capability),
      shared_bytes(gpu.shared_bytes),
      multiprocessors(gpu.multiprocessors) {
  const int outermost = outermost_axis(axes);
  for (int a = 0; a < axes.rank(); ++a) {
    const bool is_open = axes[a].size > (a == outermost ? kLargestFixedBatch : kLongestFixedAxis);
    open |= is_open << a;
    size[a] = is_open ? power_of_four_below(axes[a].size) : axes[a].size;
  }
  const int in_piece = piece();
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(inputs | results, t)) continue;
    for (int a = 0; a < axes.rank(); ++a)
      if (axes[a].stride[t]) stride[t][a] = kFar + (axes[a].stride[t] & (in_piece - 1));
    for (int64_t dense = 1; dense < kFar;) {
      const auto continues = [&](const BoxAxes::Axis& axis) { return axis.stride[t] == dense; };
      const int a = std::find_if(axes.begin(), axes.end(), continues) - axes.begin();
      if (a == axes.rank()) break;
      stride[t][a] = dense;
      dense = has(open, a) || axes[a].size == 1 ? kFar : dense * axes[a].size;
    }
  }
}

int BoxProblem::axes_of(int tensor) const {
  int axes = 0;
  for (int a = 0; a < kBoxRank; ++a) axes |= (stride[tensor][a] != 0) << a;
  return axes;
}

bool BoxProblem::operator<(const BoxProblem& other) const {
  return std::memcmp(this, &other, sizeof other) < 0;
}

}  // namespace paddle_ops
