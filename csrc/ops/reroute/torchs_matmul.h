// What a program can see of how torch.matmul treats two operands: which it copies before saving
// them, and the strides of its result and gradients. A rerouted call must do the same.
#pragma once

#include <ATen/TensorUtils.h>

#include "ops/autograd/derivative.h"
#include "ops/checks.h"
#include "ops/reroute/levels.h"
#include "ops/runtime.h"
#include "ops/version.h"

namespace paddle_ops::reroute {

// Where torch would save a copy of an operand, later changes to it must not reach ours either.
// This copy is never expanded.
inline at::Tensor copy_if_saved(const at::Tensor& operand, const at::Tensor& other) {
  using namespace derivative;
  if (!at_any_level(other, is_recorded)) return operand;
  if (are_transformed(operand) || operand.requires_grad() || has_tangent(operand))
    return operand.clone();
  return distinct_part(operand).clone().expand(operand.sizes());
}

// An operand's sizes and strides, as ATen reshapes it.
struct Layout {
  Shape<int64_t> sizes, strides;

  explicit Layout(const at::Tensor& t)
      : sizes(t.sizes().begin(), t.sizes().end()),
        strides(t.strides().begin(), t.strides().end()) {}

  int64_t rank() const { return sizes.size(); }
  void drop_first_axis() { sizes.erase(sizes.begin()), strides.erase(strides.begin()); }
  void transpose() {
    if (rank() > 1)
      std::swap(sizes.end()[-2], sizes.end()[-1]), std::swap(strides.end()[-2], strides.end()[-1]);
  }

  bool is_column_major() const { return rank() == 2 && strides[0] == 1 && strides[1] == sizes[0]; }
  bool has_evenly_spaced_rows() const {
    // Before 2.16, torch also compares the stride of an axis of size 1.
    if (PADDLE_OPS_TORCH_VERSION >= 216) return Layout(*this).merge(rank() - 1);
    for (int64_t d = 0; d + 2 < rank(); ++d)
      if (strides[d] != strides[d + 1] * sizes[d + 1]) return false;
    return true;
  }

  void expand_batch(at::IntArrayRef batch) {
    const int64_t missing = batch.size() + std::min<int64_t>(2, rank()) - rank();
    sizes.insert(sizes.begin(), missing, 1), strides.insert(strides.begin(), missing, 0);
    for (size_t d = 0; d < batch.size(); ++d)
      if (sizes[d] != batch[d]) sizes[d] = batch[d], strides[d] = 0;
  }

  // Makes the first axes one. False if that takes a copy.
  bool merge(int64_t axes) {
    at::DimVector merged{c10::multiply_integers(sizes.begin(), sizes.begin() + axes)};
    merged.append(sizes.begin() + axes, sizes.end());
    const auto viewed = at::detail::computeStride(sizes, strides, merged);
    sizes.assign(merged.begin(), merged.end());
    if (viewed) strides.assign(viewed->begin(), viewed->end());
    return viewed.has_value();
  }
};

// torch.matmul either calls one bmm, or folds the larger operand's batch into the rows of one mm.
struct TorchsMatmul {
  derivative::Mask viewed,
      copied;  // the operands of which it saves a view or a copy, and not themselves
  derivative::Mask transposed;  // those whose gradients are column-major
  bool is_batched = false;
  bool transposes_result = false;
  bool permutes_gradient = false;  // a gradient's batch axes would not be its outermost

  TorchsMatmul(const at::Tensor& x, const at::Tensor& y, at::IntArrayRef shape) {
    Layout of[] = {Layout(x), Layout(y)};
    const bool trained[] = {x.requires_grad(), y.requires_grad()};
    if (x.dim() == 3 && y.dim() == 3 && x.size(0) != y.size(0))
      for (const int i : {0, 1})
        if (of[i].sizes[0] == 1 && trained[i]) of[i].drop_first_axis(), viewed.set(i);
    const int large = of[0].rank() < of[1].rank(), small = 1 - large;
    if (of[large].rank() <= 2) {
      if (y.dim() == 2) transposed.set(0, of[0].is_column_major()).set(1, of[1].is_column_major());
      viewed[0] = large;
      return;
    }
    Layout rows = of[large], other = of[small];
    if (large) rows.transpose(), other.transpose();
    is_batched = other.rank() > 2 ||
                 !(trained[small] || (of[0].rank() != 2 && rows.has_evenly_spaced_rows()));
    viewed.set(large);
    if (is_batched || (large && other.rank() == 2)) viewed.set(small);
    if (is_batched) {
      const auto batch = shape.slice(0, shape.size() - (x.dim() > 1) - (y.dim() > 1));
      for (const int i : {0, 1}) of[i].expand_batch(batch), copied[i] = !of[i].merge(batch.size());
      return;
    }
    copied[large] = !rows.merge(rows.rank() - 1);
    transposed[large] = large;
    if (other.rank() == 1) return;
    transposed[small] = other.is_column_major() != large;
    transposes_result = large;
    permutes_gradient = trained[large] && !copied[large] && rows.is_column_major() &&
                        std::min(rows.sizes[0], rows.sizes[1]) > 1;
  }
};

}  // namespace paddle_ops::reroute
