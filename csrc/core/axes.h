// Nested loops over several strided tensors at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace paddle_ops {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// One loop. Strides count elements, are never negative, and are 0 where a tensor does not vary.
template <int Tensors>
struct AxisOf {
  int64_t size;
  std::array<int64_t, Tensors> stride;

  // The same axis, walked in blocks of `block` steps.
  AxisOf in_steps_of(int64_t block) const {
    AxisOf blocks{ceil_div(size, block), stride};
    for (int64_t& step : blocks.stride) step *= block;
    return blocks;
  }
};

// Loops, outermost first. The capacity is fixed, so that plans live on the stack.
template <int Tensors, int Capacity>
class AxesOf {
 public:
  using Axis = AxisOf<Tensors>;
  using Offsets = std::array<int64_t, Tensors>;
  static constexpr int kCapacity = Capacity;

  // Only the axes in use are ever written or copied, since every call of an operator makes a plan.
  AxesOf() {}
  AxesOf(const AxesOf& other) { *this = other; }
  AxesOf& operator=(const AxesOf& other) {
    rank_ = other.rank_;
    for (int i = 0; i < rank_; ++i) axes_[i] = other.axes_[i];
    return *this;
  }

  int rank() const { return rank_; }
  Axis* begin() { return axes_; }
  Axis* end() { return axes_ + rank_; }
  const Axis* begin() const { return axes_; }
  const Axis* end() const { return axes_ + rank_; }
  Axis& operator[](int i) { return axes_[i]; }
  const Axis& operator[](int i) const { return axes_[i]; }

  // If there are no axes, this is a loop of one step.
  Axis innermost() const { return rank_ ? axes_[rank_ - 1] : Axis{1, {}}; }

  int64_t count() const {
    int64_t product = 1;
    for (const Axis& axis : *this) product *= axis.size;
    return product;
  }

  // The largest offset into one tensor.
  int64_t reach(int tensor) const {
    int64_t sum = 0;
    for (const Axis& axis : *this) sum += (axis.size - 1) * axis.stride[tensor];
    return sum;
  }

  void push(const Axis& axis) { axes_[rank_++] = axis; }

  // Adds an inner loop, fused with the last one if the strides allow. False if there is no room.
  bool append(const Axis& inner) {
    if (inner.size == 1) return true;
    if (rank_ && continues(axes_[rank_ - 1], inner)) {
      axes_[rank_ - 1] = {axes_[rank_ - 1].size * inner.size, inner.stride};
      return true;
    }
    if (rank_ == Capacity) return false;
    push(inner);
    return true;
  }

  Axis remove(int i) {
    const Axis axis = axes_[i];
    for (--rank_; i < rank_; ++i) axes_[i] = axes_[i + 1];
    return axis;
  }

  // Puts the loops in one tensor's memory order, and fuses those that then allow it.
  void order_by(int tensor) {
    for (int i = 1; i < rank_; ++i)
      for (int j = i; j > 0 && axes_[j - 1].stride[tensor] < axes_[j].stride[tensor]; --j)
        std::swap(axes_[j - 1], axes_[j]);
    fuse();
  }

  void fuse() {
    const int rank = rank_;
    rank_ = 0;
    for (int i = 0; i < rank; ++i) append(Axis(axes_[i]));
  }

 private:
  static bool continues(const Axis& outer, const Axis& inner) {
    for (int t = 0; t < Tensors; ++t)
      if (outer.stride[t] != inner.stride[t] * inner.size) return false;
    return true;
  }

  int rank_ = 0;
  Axis axes_[Capacity];
};

// Steps through the loops in order, keeping each tensor's offset.
template <class Axes>
class Cursor {
 public:
  Cursor(const Axes& axes, int64_t position) : axes_(axes) {
    for (int i = axes.rank() - 1; i >= 0; --i) {
      index_[i] = 0;
      if (position == 0) continue;
      move(i, position % axes[i].size);
      position /= axes[i].size;
    }
  }

  const typename Axes::Offsets& offsets() const { return offsets_; }
  int64_t offset(int tensor) const { return offsets_[tensor]; }
  int64_t index(int axis) const { return index_[axis]; }

  // The steps left in the innermost loop, this one included.
  int64_t run() const {
    const int last = axes_.rank() - 1;
    return last < 0 ? 1 : axes_[last].size - index_[last];
  }

  // `steps` must not exceed run().
  void advance(int64_t steps = 1) {
    for (int i = axes_.rank() - 1; i >= 0; --i, steps = 1) {
      if (index_[i] + steps < axes_[i].size) return move(i, steps);
      move(i, -index_[i]);
    }
  }

 private:
  void move(int axis, int64_t steps) {
    index_[axis] += steps;
    for (size_t t = 0; t < offsets_.size(); ++t) offsets_[t] += steps * axes_[axis].stride[t];
  }

  const Axes& axes_;
  typename Axes::Offsets offsets_{};
  int64_t index_[Axes::kCapacity];
};

// Calls visit(offsets, count) for the pieces of the innermost loop, each at most `longest` steps,
// that make up the steps from `begin` to `end`.
template <class Axes, class Visit>
void for_each_run(const Axes& axes, int64_t begin, int64_t end, int64_t longest, Visit&& visit) {
  for (Cursor cursor(axes, begin); begin < end;) {
    const int64_t count = std::min({cursor.run(), end - begin, longest});
    visit(cursor.offsets(), count);
    cursor.advance(count);
    begin += count;
  }
}

}  // namespace paddle_ops
