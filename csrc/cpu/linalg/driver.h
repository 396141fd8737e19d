// The CPU's driver, which runs an algorithm of math/linalg/team.h on a batch. It takes a block of
// problems at a time: it stages their inputs as planes, runs the algorithm on each group of lanes,
// and scatters the results.
#pragma once

#include "core/backend.h"
#include "core/visit.h"
#include "cpu/linalg/lanes.h"
#include "cpu/linalg/staging.h"
#include "cpu/simd/plane_product.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace driver {

using namespace linalg;
using Axes = decltype(BatchJob::batch);

// Up to a real matrix of 32 by 32, a thread then allocates nothing.
constexpr size_t kStackBytes = 160 << 10;

template <class W>
struct Block {
  Planes<W> slots[kMostSlots];
  MaskOf<Real<W>>* flags;  // what the algorithm returns for each group
  int64_t groups;
  Lookahead ahead;
  bool is_second_try;  // for the problems that were flagged

  bool has_flags() const {
    return std::any_of(flags, flags + groups, [](auto mask) { return any(mask); });
  }
};

// Side is the size of the square first matrix, or 0 if that is known only at run time.
template <class Algorithm, int Side, class W>
PADDLE_OPS_KERNEL void run_block(Form form, const Block<W>& block) {
  if (Side) form.m = form.n = Side;
  Lanes<W, Side != 0> team{block.ahead};
  for (int64_t g = 0; g < block.groups; ++g) {
    Matrix<W> slots[Algorithm::kSlots];
    unroll<Algorithm::kSlots>([&](int i) {
      const Planes<W>& planes = block.slots[i];
      slots[i] = {planes.data + g * planes.group_step,
                  row_step_for(Algorithm::slot(form, i).columns), 1};
    });
    if constexpr (!Algorithm::kFlags) {
      Algorithm::run(team, form, slots);
    } else {
      if (block.is_second_try) team.is_second_try = block.flags[g];
      block.flags[g] = Algorithm::run(team, form, slots);
    }
  }
}

template <class Algorithm, class W>
auto block_kernel(const Form& form) {
  void (*kernel)(Form, const Block<W>&) = nullptr;
  with_constant<kUnrolledSide<W> + 1>(
      form.m == form.n ? form.n : kUnrolledSide<W> + 1,
      [&](auto size) { kernel = run_block<Algorithm, (size > kUnrolledSide<W> ? 0 : size), W>; });
  return kernel;
}

// Lanes run along the innermost axis. If that is too short to fill them, the longest is moved
// there.
inline Axes with_long_rows(Axes axes, int lanes) {
  if (axes.rank() < 2 || axes.innermost().size >= 2 * lanes) return axes;
  const auto shorter = [](const auto& a, const auto& b) { return a.size < b.size; };
  axes.push(axes.remove(std::max_element(axes.begin(), axes.end(), shorter) - axes.begin()));
  return axes;
}

// One thread's planes, and the traffic between them and the job's tensors.
template <class T>
class Stage {
  using W = Wide<T>;

 public:
  Stage(const BatchJob& job, const Slot* slots, int count, const Axes::Axis& inner,
        const Runtime& runtime)
      : job_(job),
        slots_(slots),
        count_(count),
        strides_(inner.stride),
        space_(runtime, arrange()) {
    W* next = space_.data();
    for (int i = 0; i < count_; ++i) {
      const int planes = planes_for(slots[i]);
      block.slots[i] = {next, row_step_for(slots[i].columns), is_shared(i) ? 0 : planes};
      next += planes * (is_shared(i) ? 1 : groups_);
    }
    block.flags = reinterpret_cast<MaskOf<Real<W>>*>(next);
    spare_ = next + groups_;
    std::fill_n(staged_, kMostTensors, -1);
  }

  int64_t capacity() const { return groups_ * kLanes<T>; }

  void read(const Axes::Offsets& at, int64_t count) {
    block.groups = ceil_div(count, kLanes<T>);
    for (int i = 0; i < std::min(count_, kMostTensors); ++i) {
      if (!job_.inputs[i].data || (is_shared(i) && std::exchange(staged_[i], at[i]) == at[i]))
        continue;
      const Problems problems{at[i], strides_[i], is_shared(i) ? kLanes<T> : count};
      read_slot<T>(block.slots[i], job_.inputs[i], slots_[i].part, problems, spare_);
    }
    // Gathering has already prefetched kStreamAhead elements, so this starts after those.
    const MatrixBatch<const void*>& first = job_.inputs[0];
    if (first.element == Element::stored && strides_[0] == first.rows * first.columns)
      block.ahead = {static_cast<const T*>(first.data) + at[0],
                     count * strides_[0] + kStreamAhead<T>, count * strides_[0],
                     block.groups * std::min(job_.form.m, job_.form.n)};
  }

  void write(const Axes::Offsets& at, int64_t count) {
    for (int i = 0, t = kMostTensors; i < std::min(count_, kMostTensors); ++i, ++t)
      if (job_.results[i].data)
        write_slot<T>(job_.results[i], {at[t], strides_[t], count}, block.slots[i], spare_);
  }

  Block<W> block{};

 private:
  // All the problems of a block have the same matrix in this slot, so one group's planes will do.
  bool is_shared(int i) const {
    return i < kMostTensors && slots_[i].is_read_only && job_.inputs[i].data && strides_[i] == 0;
  }

  // Chooses the groups in a block, and returns the planes that they need.
  int64_t arrange() {
    int64_t own = 1, shared = 0, spare = 0;
    bool lies_across = false;
    for (int i = 0; i < count_; ++i) {
      (is_shared(i) ? shared : own) += planes_for(slots_[i]);
      lies_across |= i < kMostTensors && strides_[i] == 1 && planes_for(slots_[i]) > 1;
    }
    // Where neighbours in memory belong to different problems, a block reads some whole lines.
    groups_ = std::max<int64_t>(lies_across ? 8 * kLine / sizeof(W) : 1,
                                2 * kBlockBytes / sizeof(W) / own);
    groups_ = std::min(groups_, ceil_div(job_.batch.count(), kLanes<T>));
    for (int i = 0; i < std::min(count_, kMostTensors); ++i) {
      const auto turns = [](const auto& x) { return x.data && x.columns > 1 && !x.is_row_major(); };
      if (turns(job_.inputs[i]) || turns(job_.results[i]))
        spare = std::max(spare, planes_for(slots_[i]) * (is_shared(i) ? 1 : groups_));
    }
    return shared + own * groups_ + spare;
  }

  const BatchJob& job_;
  const Slot* const slots_;
  const int count_;
  const Axes::Offsets strides_;  // from one problem of a block to the next
  int64_t groups_;
  Workspace<W, kStackBytes> space_;
  W* spare_;
  int64_t staged_[kMostTensors];  // the offset of what a shared slot holds
};

struct NoReview {};

template <class Algorithm, class T, class Review>
void run_range(const BatchJob& job, const Axes& axes, int64_t begin, int64_t end,
               const Runtime& runtime, [[maybe_unused]] const Review& review) {
  Slot slots[Algorithm::kSlots];
  for (int i = 0; i < Algorithm::kSlots; ++i) slots[i] = Algorithm::slot(job.form, i);
  const Axes::Axis inner = axes.innermost();
  Stage<T> stage(job, slots, Algorithm::kSlots, inner, runtime);
  const auto kernel = block_kernel<Algorithm, Wide<T>>(job.form);
  for_each_run(axes, begin, end, stage.capacity(), [&](const Axes::Offsets& at, int64_t count) {
    stage.read(at, count);
    kernel(job.form, stage.block);
    if constexpr (std::is_same_v<Review, NoReview> && Algorithm::kFlags) {
      if (stage.block.has_flags()) {
        stage.read(at, count);
        stage.block.is_second_try = true;
        kernel(job.form, stage.block);
        stage.block.is_second_try = false;
      }
    }
    stage.write(at, count);
    if constexpr (!std::is_same_v<Review, NoReview>) {
      for (int64_t first = 0; first < count; first += kLanes<T>) {
        const auto flags = stage.block.flags[first / kLanes<T>];
        if (!any(flags)) continue;
        for (int64_t i = first; i < std::min(count, first + kLanes<T>); ++i)
          if (flags[i - first])
            review([&](int tensor) { return at[tensor] + i * inner.stride[tensor]; });
      }
    }
  });
}

}  // namespace driver

// Once the results are written, review(offset) is called for each problem that the algorithm
// flagged. offset(t) says where it is in the job's tensor t, counting the inputs first.
template <class T, class Algorithm, class Review>
void drive_and_review(const linalg::BatchJob& job, const Runtime& runtime, const Review& review) {
  const driver::Axes axes = driver::with_long_rows(job.batch, kLanes<T>);
  const int64_t count = axes.count();
  const double cycles = 50 + kParts<T> * (4.0 * linalg::numbers_in<Algorithm>(job.form) +
                                          kParts<T> * Algorithm::cost(job.form));
  share(runtime, ceil_div(count, kLanes<T>), cycles, [&](int64_t begin, int64_t end) {
    driver::run_range<Algorithm, T>(job, axes, begin * kLanes<T>, std::min(count, end * kLanes<T>),
                                    runtime, review);
  });
}

// A gradient's operator takes no 16-bit floats, so its kernels need not be compiled for them.
template <class Algorithm, size_t SmallestBytes = 2>
void drive(const linalg::BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    if constexpr (sizeof element >= SmallestBytes)
      drive_and_review<decltype(element), Algorithm>(job, runtime, driver::NoReview{});
  });
}

}  // namespace paddle_ops::cpu
