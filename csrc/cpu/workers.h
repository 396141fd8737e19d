// Sharing work among threads, and the memory that each of them works in.
#pragma once

#include "core/axes.h"
#include "core/runtime.h"

namespace paddle_ops::cpu {

// Waking a thread takes a few microseconds, so a thread must get at least this much work.
constexpr double kThreadCycles = 20000;

// Calls run(begin, end) on ranges that cover the tasks, in parallel if that pays. One task takes
// roughly `cycles`.
template <class Run>
void share(const Runtime& runtime, int64_t tasks, double cycles, const Run& run) {
  if (tasks == 1 || tasks * cycles < 2 * kThreadCycles) return run(0, tasks);
  runtime.parallel_for(tasks, 1 + static_cast<int64_t>(kThreadCycles / cycles), run);
}

// Threads get equal runs of tasks, so 17 tasks take 16 threads as long as 32 do.
inline bool keeps_threads_busy(int64_t tasks, int64_t threads) {
  return 8 * tasks >= 7 * round_up(tasks, threads);
}

// A thread's scratch memory: on the stack if it is small.
template <class T, size_t StackBytes = 32 << 10>
class Workspace {
 public:
  Workspace(const Runtime& runtime, int64_t count)
      : heap_(runtime, count * sizeof(T) > sizeof stack_ ? count : 0) {}
  T* data() { return heap_.data() ? heap_.data() : reinterpret_cast<T*>(stack_); }

 private:
  alignas(64) unsigned char stack_[StackBytes];
  Scratch<T> heap_;
};

}  // namespace paddle_ops::cpu
