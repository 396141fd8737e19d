// Running on torch's threads.
#pragma once

#include <c10/util/Exception.h>
#include <torch/csrc/stable/c/shim.h>

#include <atomic>
#include <exception>

#include "core/runtime.h"

namespace paddle_ops {

// As at::parallel_for. That one is inline OpenMP code, so under Clang it would start a second set
// of threads, which ignores torch.set_num_threads. This one was compiled with torch.
inline void on_torch_threads(int64_t begin, int64_t end, int64_t grain, TaskRange run) {
  struct Call {
    TaskRange run;
    std::atomic<bool> failed{false};
    std::exception_ptr error{};
  } call{run};
  // Torch's C interface would swallow an exception, so we carry the first one across it.
  const auto run_range = [](int64_t first, int64_t last, void* context) {
    Call& shared = *static_cast<Call*>(context);
    try {
      shared.run(first, last);
    } catch (...) {
      if (!shared.failed.exchange(true)) shared.error = std::current_exception();
    }
  };
  TORCH_CHECK(torch_parallel_for(begin, end, grain, run_range, &call) == AOTI_TORCH_SUCCESS,
              "paddle_ops: torch could not start its threads");
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace paddle_ops
