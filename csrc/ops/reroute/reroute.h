// Rerouting: sending calls of torch's own operators to our kernels, where those are faster. A
// rerouted call may differ from torch's only in rounding, or where torch's result is wrong.
#pragma once

#include <c10/util/FunctionRef.h>

#include "ops/reroute/route_log.h"

namespace paddle_ops {

// For all threads. Switching it on empties the RouteLog. The caller holds Python's lock.
void set_rerouting(bool on);

namespace reroute {

// Why a call is left to torch. Null means that it is not.
using Reason = const char*;
constexpr Reason kArguments = "not arguments for our kernels", kNoGain = "torch is as fast",
                 kSaving = "saved tensors are hooked", kSingular = "a matrix may be singular",
                 kFlops = "the profiler is counting flops";

// Whether to take a call: rerouting is on, and decline() finds no reason not to. The call is
// counted either way, except under a tracer or a mode, or with unusual tensors, which are always
// torch's.
bool takes(const char* op, at::TensorList operands, c10::function_ref<Reason()> decline);

// Whether saved-tensor hooks are set, as in a checkpoint. Its replay must save the tensors that its
// first run did. Ours are not torch's, and rerouting may be switched in between.
bool saving_is_hooked();

// While one of these exists, its thread is inside a torch function that will wait for the device.
// So a stand-in may wait too.
class Waiting {
 public:
  Waiting() { ++depth_; }
  Waiting(const Waiting&) = delete;
  ~Waiting() { --depth_; }
  static bool is_allowed() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

// The profiler counts flops by the names and shapes of ATen's operators.
bool is_counting_flops();

}  // namespace reroute
}  // namespace paddle_ops
