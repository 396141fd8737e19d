// What the stand-ins for torch's determinants share with torch.compile's rewriting.
#pragma once

#include "ops/reroute/outlook.h"

namespace paddle_ops::reroute {

// x may be a meta tensor.
Reason decline_determinant(const at::Tensor& x, Setting setting);

// Torch's results, from operators of ours that can be transformed and traced.
at::Tensor traceable_det(const at::Tensor& x);
std::tuple<at::Tensor, at::Tensor> traceable_slogdet(const at::Tensor& x);

}  // namespace paddle_ops::reroute
