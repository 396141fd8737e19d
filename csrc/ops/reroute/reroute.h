// Rerouting: sending calls of torch's own operators to our kernels, where those are faster. A
// rerouted call may differ from torch's only in rounding, or where torch's result is wrong.
#pragma once

#include <ATen/record_function.h>
#include <c10/util/FunctionRef.h>

#include <functional>

#include "ops/reroute/route_log.h"

namespace paddle_ops::reroute {

// The callers of these two hold Python's lock. The hooks do nothing until a call is asked for.
void install_hooks();
// For all threads. Switching it on empties the RouteLog.
void set_rerouting(bool on);

// Why a call is left to torch, in the words of the report. Null means that it is not.
using Reason = const char*;
inline constexpr char
    kArguments[] = "our kernels do not take these arguments; check the dtypes and shapes",
    kTooLittle[] = "torch is as fast on so little work; put more of it in each call",
    kTooLarge[] = "torch is as fast on matrices this large",
    kNoKernels[] = "our kernels are missing; see `python -m torch_paddle_ops info`",
    kFused[] = "Inductor fuses it with its neighbours, which is faster",
    kSingular[] = "a matrix may be singular", kFlops[] = "the profiler is counting flops",
    // For a call that the report leaves out, as it lists the calls that torch then makes.
    kUnlisted[] = "";

using Decline = c10::function_ref<Reason()>;

// Whether to take a call below autograd: rerouting is on, and decline() finds no reason not to. The
// call is counted either way, except under a tracer or a mode, or with unusual tensors, which are
// always torch's.
bool takes(const char* op, at::TensorList operands, Decline decline);

// The same above autograd. The operands may then be torch.func's, and the stand-in will save other
// tensors than torch does. If this gives true, decline() was called.
bool takes_with_derivatives(const char* op, at::TensorList operands, Decline decline);

// Hooks on saved tensors would notice that ours are not torch's, and a checkpoint's replay must
// save what its first run did, whichever way the switch has gone since. So under hooks, `arbiter`
// says whether a call is taken. It may ask `decide` what would be done without them. The rank tells
// a call under vmap from the one that vmap makes of it.
using Arbiter = std::function<bool(const char* op, int64_t rank, std::function<bool()> decide)>;
void set_arbiter(Arbiter arbiter);

// While one of these exists, its thread is inside a call of that kind.
template <class Kind>
class Inside {
 public:
  Inside() { ++depth_; }
  Inside(const Inside&) = delete;
  ~Inside() { --depth_; }
  static bool now() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};
// A torch function that will wait for the device, so that a stand-in may wait too.
using Waiting = Inside<struct WaitingKind>;
// A call that was compiled with rerouting, and so ignores the switch.
using Compiled = Inside<struct CompiledKind>;

// Held around one of torch's composite operators. If the report lists that call as declined, it
// need not list the parts of it that are declined too.
class WholeCall {
 public:
  WholeCall();
  WholeCall(const WholeCall&) = delete;
  ~WholeCall();

 private:
  bool was_inside_, was_listed_;
};

// Whether autocast is on, and has not had its turn yet.
inline bool is_autocast_pending(const at::Tensor& operand) {
  return !c10::impl::tls_is_dispatch_key_excluded(
      operand.is_cpu() ? c10::DispatchKey::AutocastCPU : c10::DispatchKey::AutocastCUDA);
}

// Shows the profiler a call of paddle_ops::<op>, for as long as the result lives.
std::unique_ptr<at::RecordFunction> in_profiler(const char* op, at::TensorList operands);

// The profiler counts flops by the names and shapes of ATen's operators.
bool is_counting_flops();

}  // namespace paddle_ops::reroute
