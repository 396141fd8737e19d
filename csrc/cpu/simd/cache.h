// Prefetching, and streaming stores, which write to memory without going through the cache.
#pragma once

#include "cpu/simd/vec.h"

namespace paddle_ops::cpu {

constexpr size_t kLine = 64;

inline bool starts_line(const void* at) { return reinterpret_cast<uintptr_t>(at) % kLine == 0; }

// Writes one aligned cache line with streaming stores. An ordinary store would read the line first.
template <class T>
PADDLE_OPS_INLINE void store_line_past_cache(T* to, const Acc<T>* from) {
  if constexpr (kLanes<T> == 1) {
    for (size_t i = 0; i < kLine / sizeof(T); ++i) to[i] = narrow<T>(from[i]);
  } else if constexpr (sizeof(T) == 2) {
    unroll<kLine / 2 / kLanes<T>>([&](int v) {
      Simd<T>::store_past_cache(to + v * kLanes<T>, narrow_vector<T>(load(from + v * kLanes<T>)));
    });
  } else {
    using Bits = typename Simd<T>::Bits;
    constexpr int each = sizeof(Bits) / sizeof(T);
    unroll<kLine / sizeof(Bits)>([&](int v) {
      Simd<T>::store_past_cache(to + v * each, load_bytes<Bits>(from + v * each));
    });
  }
}

// A thread must call this after its streaming stores, before another thread reads what it stored.
inline void finish_stores_past_cache() {
#ifdef __SSE2__
  __builtin_ia32_sfence();
#endif
}

// Prefetches `count` elements, starting `ahead` elements after `at`. They need not exist.
template <class T>
PADDLE_OPS_INLINE void prefetch(const T* at, int64_t ahead, int64_t count) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(at) + ahead * sizeof(T);
  for (size_t byte = 0; byte < count * sizeof(T); byte += kLine)
    __builtin_prefetch(reinterpret_cast<const void*>(first + byte));
}

// How far ahead a sequential loop prefetches. The hardware's prefetcher falls behind on a loop that
// pauses for arithmetic.
template <class T>
constexpr int64_t kStreamAhead = 4096 / sizeof(T);

// Prefetches `count` elements over `steps` calls of step(), which a kernel makes between its
// arithmetic. Prefetching them all at once would stall that arithmetic.
class Lookahead {
 public:
  Lookahead() = default;
  template <class T>
  Lookahead(const T* at, int64_t ahead, int64_t count, int64_t steps)
      : next_(reinterpret_cast<uintptr_t>(at) + ahead * sizeof(T)),
        lines_((count * sizeof(T) - 1) / (kLine * steps) + 1) {}

  PADDLE_OPS_INLINE void step() {
    for (int64_t i = 0; i < lines_; ++i, next_ += kLine)
      __builtin_prefetch(reinterpret_cast<const void*>(next_));
  }

 private:
  uintptr_t next_ = 0;
  int64_t lines_ = 0;
};

// A Lookahead for a list of cache lines, in rounds: clear, add lines, start the round, and step.
// The lines are spread over as many steps as were counted in the round before.
class ScatteredLookahead {
 public:
  static constexpr int kCapacity = 2048;  // further lines are not prefetched

  ScatteredLookahead() { clear(); }

  void clear() { next_ = end_ = lines_; }

  // Adds the lines that lie these bytes after `start`. They need not exist.
  PADDLE_OPS_KERNEL void add(const void* start, const uint32_t* bytes, int64_t count) {
    uintptr_t* __restrict const to = end_;
    const auto first = reinterpret_cast<uintptr_t>(start);
    count = std::min<int64_t>(count, lines_ + kCapacity - to);
    for (int64_t i = 0; i < count; ++i) to[i] = first + bytes[i];
    to[count] = first, end_ += count;  // a step takes the lines in pairs
  }

  void start_round() {
    in_step_ = steps_ ? 2 * ((end_ - next_ + 2 * steps_ - 1) / (2 * steps_)) : 2;
    steps_ = 0;
  }

  // A caller counts the steps that it would take if there were always lines left.
  void count(int64_t steps) { steps_ += steps; }

  // False if no line was left.
  PADDLE_OPS_INLINE bool step() {
    const uintptr_t* line = next_;
    if (line == end_) return false;
    const uintptr_t* const last = next_ = line + std::min<int64_t>(in_step_, end_ - line);
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(line[0]));
      __builtin_prefetch(reinterpret_cast<const void*>(line[1]));
    } while ((line += 2) < last);
    return true;
  }

 private:
  const uintptr_t* next_;
  uintptr_t* end_;
  int64_t steps_ = 0, in_step_ = 0;
  uintptr_t lines_[kCapacity + 1];
};

}  // namespace paddle_ops::cpu
