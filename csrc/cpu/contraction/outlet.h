// Writing a long run of results from start to end, through a buffer in L1. The kernel may then
// overrun each piece that it writes, and memory is written only in whole cache lines.
#pragma once

#include "cpu/simd/cache.h"

namespace paddle_ops::cpu {

// At most Capacity numbers, and a vector more, are written at a time. They are then narrowed to T.
template <class T, int Capacity>
class Outlet {
  using A = Acc<T>;

 public:
  Outlet(T* to, A scale, bool past_cache) : to_(to), scale_(scale), past_cache_(past_cache) {}
  ~Outlet() {
    write_first(held_);
    if (past_cache_) finish_stores_past_cache();
  }

  // Ends this run and begins another.
  void move_to(T* to) { write_first(held_), to_ = to, held_ = 0; }

  A* place() { return buffer_ + held_; }

  // Scales and writes out that many numbers, which the kernel has put at place().
  PADDLE_OPS_KERNEL void advance(int64_t count) {
    count += held_;
    int64_t done = std::min<int64_t>(count, -reinterpret_cast<uintptr_t>(to_) % kLine / sizeof(T));
    write_first(done);
    const Wide<T> scale = splat(scale_);
    T* const to = to_;
    for (const bool past_cache = past_cache_; done + kPerLine <= count; done += kPerLine) {
      A line[kPerLine];
      if (!past_cache) prefetch(to + done, kStreamAhead<T> / 2, 1);
      for (int i = 0; i < kPerLine; i += kLanes<T>) {
        const Wide<T> results = load(buffer_ + done + i) * scale;
        past_cache ? store(line + i, results) : store(to + done + i, results);
      }
      if (past_cache) store_line_past_cache(to + done, line);
    }
    std::memmove(buffer_, buffer_ + done, kPerLine * sizeof(A));
    to_ += done, held_ = count - done;
  }

 private:
  static constexpr int kPerLine = kLine / sizeof(T);

  void write_first(int64_t count) {
    for (int64_t i = 0; i < count; ++i) to_[i] = narrow<T>(buffer_[i] * scale_);
  }

  alignas(kLine) A buffer_[Capacity + 3 * kPerLine];
  T* to_;
  int64_t held_ = 0;
  const A scale_;
  const bool past_cache_;
};

}  // namespace paddle_ops::cpu
