// Counts of the calls that rerouting took or declined. It is shared by all threads.
#pragma once

#include <ATen/core/Tensor.h>
#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "ops/checks.h"

namespace paddle_ops {

class RouteLog {
  using Sizes = c10::SmallVector<int64_t, 16>;  // each operand's rank, and then its shape
  using Key = std::tuple<const char*, const char*, bool, at::ScalarType, Sizes>;

 public:
  // The operator, why it was declined (or nothing), whether it was compiled, the dtype and the
  // shapes, and then the count.
  using Row = std::pair<
      std::tuple<std::string, std::string, bool, std::string, std::vector<std::vector<int64_t>>>,
      int64_t>;

  // A copy of the counts. An `accelerate` block takes one as it starts and one as it ends, and its
  // report is seldom read, so the rows are only spelled out on demand.
  struct Snapshot {
    std::map<Key, int64_t> counts;

    std::vector<Row> rows() const {
      std::vector<Row> rows;
      for (const auto& [key, count] : counts) {
        const auto& [op, declined, is_compiled, type, sizes] = key;
        std::vector<std::vector<int64_t>> shapes;
        for (auto rank = sizes.begin(); rank != sizes.end(); rank += 1 + *rank)
          shapes.emplace_back(rank + 1, rank + 1 + *rank);
        rows.push_back(
            {{op, declined ? declined : "", is_compiled, dtype_name(type), shapes}, count});
      }
      return rows;
    }
  };

  static RouteLog& instance() {
    static auto& log = *new RouteLog;  // other threads may still call at exit
    return log;
  }

  // `op` and `declined` are string literals. `declined` is null for a call that we took.
  void note(const char* op, const char* declined, bool is_compiled, at::TensorList operands) {
    Key key{op, declined, is_compiled, operands[0].scalar_type(), {}};
    Sizes& sizes = std::get<Sizes>(key);
    for (const at::Tensor& operand : operands)
      sizes.push_back(operand.dim()), sizes.append(operand.sizes().begin(), operand.sizes().end());
    const std::lock_guard<std::mutex> lock(mutex_);
    if (counts_.size() >= kMostShapes && !counts_.count(key)) sizes.clear();
    ++counts_[key];
  }

  Snapshot snapshot() const {
    const std::lock_guard<std::mutex> lock(mutex_);
    return {counts_};
  }

  void clear() {
    const std::lock_guard<std::mutex> lock(mutex_);
    counts_.clear();
  }

 private:
  // A forked child must not inherit the lock from a thread that it does not have.
  RouteLog() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  // Further shapes are counted together, so that a long run with changing shapes does not grow.
  static constexpr size_t kMostShapes = 1000;

  mutable std::mutex mutex_;
  std::map<Key, int64_t> counts_;
};

}  // namespace paddle_ops
