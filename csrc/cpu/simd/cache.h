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

// A Lookahead for separate pieces of memory. Add the pieces, call spread_over(steps), and then
// step(). Pieces beyond kCapacity are not prefetched.
class ScatteredLookahead {
 public:
  void clear() { count_ = taken_ = lines_ = 0, piece_ = {}; }

  // Adds `pieces` pieces of `count` elements. Piece i starts at at + ahead + offsets[i].
  template <class T>
  PADDLE_OPS_INLINE void add_each(const T* at, int64_t ahead, int64_t count, const int64_t* offsets,
                                  int64_t pieces) {
    Piece* const to = pieces_ + count_;
    uintptr_t bytes = 0;
    pieces = std::min<int64_t>(pieces, kCapacity - count_);
    for (int64_t i = 0; i < pieces; ++i) {
      const uintptr_t first = reinterpret_cast<uintptr_t>(at) + (ahead + offsets[i]) * sizeof(T);
      const Piece piece{first & -kLine, (first + count * sizeof(T) + kLine - 1) & -kLine};
      to[i] = piece, bytes += piece.end - piece.next;
    }
    count_ += pieces, lines_ += bytes / kLine;
  }

  template <class T>
  PADDLE_OPS_INLINE void add(const T* at, int64_t ahead, int64_t count) {
    const int64_t only = 0;
    add_each(at, ahead, count, &only, 1);
  }

  bool is_done() const { return taken_ == count_ && piece_.next == piece_.end; }
  void spread_over(uint32_t steps) { lines_ = (lines_ + steps - 1) / steps; }

  PADDLE_OPS_INLINE void step() {
    Piece piece = piece_;
    for (uintptr_t left = lines_ * kLine; left;) {
      if (piece.next == piece.end) {
        if (taken_ == count_) break;
        piece = pieces_[taken_++];
      }
      const uintptr_t bytes = std::min(left, piece.end - piece.next);
      prefetch(reinterpret_cast<const char*>(piece.next), 0, bytes);
      piece.next += bytes, left -= bytes;
    }
    piece_ = piece;
  }

 private:
  static constexpr int kCapacity = 1024;
  struct Piece {
    uintptr_t next, end;
  };
  Piece piece_{}, pieces_[kCapacity];
  uint32_t count_ = 0, taken_ = 0;
  uint32_t lines_ = 0;  // the total, until spread_over makes it the number for each step
};

}  // namespace paddle_ops::cpu
