// Sending torch's own matmul, bmm, slogdet, det and inv to our kernels, where those are faster.
// Only rounding may tell a rerouted call from torch's, or a result that torch gets wrong.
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

// Takes a call if decline() finds no reason not to, and counts it. Tracers, modes and unusual
// tensors get torch's operators uncounted.
bool takes(const char* op, at::TensorList operands, c10::function_ref<Reason()> decline);

// A checkpoint's replay must save the tensors that its first run did, and rerouting may have been
// switched in between. Our operators save other tensors than torch's.
bool saving_is_hooked();

// The profiler counts flops by the names and shapes of ATen's operators.
bool is_counting_flops();

// Each stands in for the ATen operator of that name, and gives nothing for a call that it declines.
std::optional<at::Tensor> matmul(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> bmm(const at::Tensor& x, const at::Tensor& y);
std::optional<std::tuple<at::Tensor, at::Tensor>> slogdet(const at::Tensor& x);
std::optional<at::Tensor> det(const at::Tensor& x);
std::optional<at::Tensor> inv(const at::Tensor& x);

}  // namespace reroute
}  // namespace paddle_ops
