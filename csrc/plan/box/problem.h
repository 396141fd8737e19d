// What the choice of a box depends on. Batch sizes and long axes enter only by their magnitude, so
// that many problems share one choice, and so one compiled kernel.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "core/dtype.h"
#include "plan/box/grid.h"
#include "plan/thresholds.h"

namespace paddle_ops {

// Only ints, so that it can be compared as bytes.
struct BoxProblem {
  DType dtype;
  int size[kBoxRank] = {1, 1, 1, 1, 1, 1};  // rounded down, for an open axis
  int open = 0;                             // axes that are always cut
  int whole = 0;                            // axes that are never cut
  // Exact within a tensor's dense innermost part. Elsewhere it is kFar, plus the true one's
  // distance from a piece's boundary.
  static constexpr int kFar = 1 << 20;
  int stride[kBoxTensors][kBoxRank] = {};
  int inputs, results, aligned;  // sets of tensors
  int compute_capability, shared_bytes, multiprocessors;
  int details = 0;  // whatever else the primitive's choice depends on

  BoxProblem(DType, const BoxAxes&, int inputs, int results, int aligned, const Hardware&);

  int bytes() const { return info(dtype).bytes; }
  int wide_bytes() const { return std::max(4, bytes()); }  // in the type of the arithmetic
  int piece() const { return kPieceBytes / bytes(); }
  int axes_of(int tensor) const;

  bool operator<(const BoxProblem& other) const;
};

// choose(problem), which takes milliseconds, or what it gave before. Null if it gave nothing.
template <class Choice>
const Choice* remembered(const BoxProblem& problem,
                         std::optional<Choice> (*choose)(const BoxProblem&)) {
  static std::mutex mutex;
  static auto& choices = *new std::map<BoxProblem, std::optional<Choice>>;  // outlives all threads
  const std::lock_guard<std::mutex> lock(mutex);
  auto found = choices.find(problem);
  if (found == choices.end()) found = choices.emplace(problem, choose(problem)).first;
  return found->second ? &*found->second : nullptr;
}

}  // namespace paddle_ops
