// The log of plans behind `explain`. It is shared by all threads, since backward runs on others.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace paddle_ops {

class PlanLog {
 public:
  static PlanLog& instance() {
    static PlanLog log;
    return log;
  }

  // Another, of the planner's rows and substitutes that were chosen, for `make soak`.
  static PlanLog& of_rows() {
    static PlanLog log;
    return log;
  }

  // Returns the mark that stop() takes. Readers may nest and overlap.
  size_t start() {
    const std::lock_guard<std::mutex> lock(mutex_);
    ++readers_;
    return lines_.size();
  }

  std::vector<std::string> stop(size_t mark) {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<std::string> lines(lines_.begin() + std::min(mark, lines_.size()), lines_.end());
    if (--readers_ == 0) lines_.clear();
    return lines;
  }

  bool is_read() const { return readers_.load(std::memory_order_relaxed); }

  template <class Describe>
  void note(const char* op, const char* backend, Describe describe) {
    if (!is_read()) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (readers_) lines_.push_back(std::string(op) + " [" + backend + "] " + describe());
  }

 private:
  std::atomic<int> readers_{0};
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace paddle_ops
