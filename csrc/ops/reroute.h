// Sending torch's own matmul, bmm, slogdet, det and inv to our kernels, where those are faster.
#pragma once

#include "ops/route_log.h"

namespace paddle_ops {

// For all threads. Switching it on empties the RouteLog. The caller holds Python's lock.
void set_rerouting(bool on);

}  // namespace paddle_ops
