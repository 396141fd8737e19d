// Lining the operands of a broadcast map up by `axis`, and the shape, dtype, device and memory
// order that they then give. All of it serves traced tensors too.
#pragma once

#include <ATen/native/TypeProperties.h>

#include <numeric>

#include "ops/checks.h"

namespace paddle_ops {

using Operands = c10::SmallVector<at::Tensor, 4>;

// A 0-D CPU tensor goes with tensors on any device.
inline bool is_constant(const at::Tensor& tensor) { return tensor.dim() == 0 && tensor.is_cpu(); }

// The operand whose device the results have.
inline const at::Tensor& placed_operand(at::TensorList operands) {
  return *std::find_if_not(operands.begin(), operands.end() - 1, is_constant);
}

inline at::ScalarType promoted_type(at::TensorList operands) {
  at::native::ResultTypeState state{};
  for (const at::Tensor& operand : operands)
    state = at::native::update_result_type_state(operand, state);
  return at::native::result_type(state);
}

class Alignment {
 public:
  // Checks the operands. Those of lower rank get `axis` 1s in front; -1 lines the last axes up.
  Alignment(const char* op, c10::ArrayRef<const char*> names, at::TensorList operands, int64_t axis)
      : op_(op), names_(names), operands_(operands), axis_(axis) {
    for (size_t i = 0; i < operands.size(); ++i) {
      check_dense(op, names[i], operands[i]);
      rank_ = std::max(rank_, operands[i].dim());
    }
    const at::Tensor& placed = placed_operand(operands);
    for (size_t i = 0; i < operands.size(); ++i)
      if (operands[i].dim() || !(operands[i].is_cpu() || operands[i].is_meta()))
        check_same_device(op, names[&placed - operands.begin()], placed, names[i], operands[i]);
    if (axis != -1) check_axis();
    shape_.resize(rank_, 1);
    for (const at::Tensor& operand : operands) {
      for (int64_t d = 0; d < rank_; ++d) {
        const auto size = broadcast(shape_[d], size_at(operand, d));
        TORCH_CHECK_VALUE(size, complaint(), "lined up as ", aligned_shapes(),
                          ", they differ at axis ", d);
        shape_[d] = *size;
      }
    }
  }

  const Shape<c10::SymInt>& shape() const { return shape_; }

  // A view of an operand, or of a tensor of its rank, that broadcasts as NumPy's would.
  static at::Tensor view(at::Tensor tensor, int64_t rank, int64_t axis) {
    if (axis == -1 || !tensor.defined() || tensor.dim() == 0 || tensor.dim() == rank) return tensor;
    while (tensor.dim() < rank - axis) tensor = tensor.unsqueeze(-1);
    while (tensor.dim() > rank - axis) tensor = tensor.squeeze(-1);
    return tensor;
  }

  Operands views() const {
    Operands views;
    for (const at::Tensor& operand : operands_) views.push_back(view(operand, rank_, axis_));
    return views;
  }

 private:
  int64_t front(const at::Tensor& operand) const {
    return axis_ == -1 || operand.dim() == rank_ ? rank_ - operand.dim() : axis_;
  }

  c10::SymInt size_at(const at::Tensor& operand, int64_t d) const {
    d -= front(operand);
    return d >= 0 && d < operand.dim() ? operand.sym_size(d) : 1;
  }

  void check_axis() const {
    const auto is_full = [&](const at::Tensor& operand) { return operand.dim() == rank_; };
    if (std::all_of(operands_.begin(), operands_.end(), is_full)) {
      for (const at::Tensor& operand : operands_)
        for (int64_t d = 0; d < rank_ && axis_ != 0; ++d)
          TORCH_CHECK_VALUE(agree(operand.sym_size(d), operands_[0].sym_size(d)), complaint(),
                            "with equal ranks, axis must be -1 or 0");
      return;
    }
    TORCH_CHECK_VALUE(axis_ >= 0 && axis_ < rank_, complaint(), "axis must be -1, or from 0 to ",
                      rank_ - 1);
    for (size_t i = 0; i < operands_.size(); ++i)
      for (int64_t d = rank_; d < front(operands_[i]) + operands_[i].dim(); ++d)
        TORCH_CHECK_VALUE(is_one(size_at(operands_[i], d)), complaint(), "lined up as ",
                          aligned_shapes(), ", ", names_[i], " sticks out past the last axis");
  }

  template <class Describe>
  std::string listed(Describe describe) const {
    std::string text;
    for (size_t i = 0; i < operands_.size(); ++i)
      text += (i == 0 ? "" : i + 1 < operands_.size() ? ", " : " and ") + describe(i);
    return text;
  }

  std::string complaint() const {
    const auto named = [&](size_t i) { return c10::str(names_[i], " ", operands_[i].sym_sizes()); };
    return c10::str(op_, ": cannot broadcast ", listed(named), " with axis=", axis_, ": ");
  }

  std::string aligned_shapes() const {
    return listed([&](size_t i) {
      Shape<c10::SymInt> sizes;
      for (int64_t d = 0; d < std::max(rank_, front(operands_[i]) + operands_[i].dim()); ++d)
        sizes.push_back(size_at(operands_[i], d));
      return c10::str(c10::SymIntArrayRef(sizes));
    });
  }

  const char* op_;
  c10::ArrayRef<const char*> names_;
  at::TensorList operands_;
  int64_t axis_, rank_ = 0;
  Shape<c10::SymInt> shape_;
};

// The axes of a result, outermost first in memory. As in torch, the first operand that moves along
// both of two axes says which is the outer.
inline Shape<int64_t> memory_order(at::TensorList operands, int64_t rank) {
  const auto compare = [&](int64_t a, int64_t b) {
    for (const at::Tensor& operand : operands) {
      const int64_t i = a - rank + operand.dim(), j = b - rank + operand.dim();
      if (i < 0 || j < 0 || is_one(operand.sym_size(i)) || is_one(operand.sym_size(j))) continue;
      const c10::SymInt first = operand.sym_stride(i), second = operand.sym_stride(j);
      if (TORCH_GUARD_OR_FALSE(first.sym_eq(0)) || TORCH_GUARD_OR_FALSE(second.sym_eq(0))) continue;
      return TORCH_GUARD_OR_FALSE(first.sym_lt(second)) ? 1 : -1;
    }
    return 0;
  };
  Shape<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t next = rank - 2; next >= 0; --next) {
    for (int64_t moving = next, inner = next + 1; inner < rank; ++inner) {
      const int belongs_inside = compare(order[moving], order[inner]);
      if (belongs_inside < 0) break;
      if (belongs_inside > 0) std::swap(order[moving], order[inner]), moving = inner;
    }
  }
  return order;
}

// Dense strides in that order, for a shape that may lack leading axes.
inline Shape<c10::SymInt> strides_in_order(c10::SymIntArrayRef shape, at::IntArrayRef order) {
  Shape<c10::SymInt> strides(shape.size());
  c10::SymInt pitch = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const int64_t d = *axis - (order.size() - shape.size());
    if (d >= 0) strides[d] = pitch, pitch *= shape[d].is_symbolic() ? shape[d] : shape[d].max(1);
  }
  return strides;
}

}  // namespace paddle_ops
