// Where the elements of the block that a thread is working on lie in x, y and the result.
#pragma once

#include "cpu/contraction/packed_tasks.h"

namespace paddle_ops::cpu::packed {

template <class I>
PADDLE_OPS_KERNEL void count_up(I* to, I value, I step, int64_t count) {
  for (int64_t i = 0; i < count; ++i, value += step) to[i] = value;
}

// The offset in each of the three tensors of each of a range of steps along some axes.
template <int Capacity>
class OffsetTable {
 public:
  // Returns what to add to the table's offsets. Most calls find it already filled, since it is the
  // same throughout a batch, and for every block along a single axis.
  Offsets fill(const Axes& axes, int64_t first, int64_t count) {
    const bool is_shifted = axes.rank() == 1 && first > 0;
    const int64_t start = is_shifted ? 0 : first;
    count_ = count;
    if (start != first_ || count > filled_) refill(axes, start, count);
    return is_shifted ? axes[0].in_steps_of(first).stride : Offsets{};
  }

  int64_t count() const { return count_; }
  const int64_t* offsets(int tensor) const { return offsets_[tensor]; }
  // How many steps from step i on are contiguous in a tensor.
  int64_t contiguous(int tensor, int64_t i) const {
    return unit_[tensor] ? std::min<int64_t>(runs_[i], count_ - i) : 1;
  }

 private:
  PADDLE_OPS_KERNEL void refill(const Axes& axes, int64_t first, int64_t count) {
    first_ = first, filled_ = count;
    const Axis inner = axes.innermost();
    int64_t done = 0;
    for_each_run(axes, first, first + count, count, [&](const auto& at, int64_t run) {
      for (int tensor = 0; tensor < 3; ++tensor)
        count_up(offsets_[tensor] + done, at[tensor], inner.stride[tensor], run);
      count_up<int16_t>(runs_ + done, run, -1, run);
      done += run;
    });
    for (int tensor = 0; tensor < 3; ++tensor) unit_[tensor] = inner.stride[tensor] == 1;
  }

  int64_t first_ = -1, count_ = 0, filled_ = 0;
  int64_t offsets_[3][Capacity];
  int16_t runs_[Capacity];
  bool unit_[3];
};

// Element (i, t) of x is x[m.offsets(kX)[i] + k.offsets(kX)[t]], and likewise for the others.
template <class T>
class Block {
 public:
  explicit Block(const Job& job) : job_(job) {}

  PADDLE_OPS_INLINE void move_to(const Task& task) {
    const Offsets m_at = m.fill(job_.plan.m, task.first_row, task.rows),
                  n_at = n.fill(job_.plan.n, task.first_column, task.columns);
    x_at_ = task.matrix[kX] + m_at[kX], y_at_ = task.matrix[kY] + n_at[kY];
    out_at = task.matrix[kOut] + m_at[kOut] + n_at[kOut];
  }

  void take_terms(int64_t first, int64_t count) {
    const Offsets k_at = k.fill(job_.plan.k, first, count);
    x = static_cast<const T*>(job_.x) + x_at_ + k_at[kX];
    y = static_cast<const T*>(job_.y) + y_at_ + k_at[kY];
  }

  T* out() const { return static_cast<T*>(job_.out) + out_at; }

  const T *x, *y;
  int64_t out_at;  // in the result, or in the partial results of a split sum
  OffsetTable<kBlockRows> m;
  OffsetTable<kBlockColumns<T>> n;
  OffsetTable<kDepth> k;

 private:
  const Job& job_;
  int64_t x_at_, y_at_;
};

}  // namespace paddle_ops::cpu::packed
