// Each of these stands in for the ATen operator of its name, with the same arguments, and gives
// nothing for a call that it declines. An operator's declaration names the ones that use it.
#pragma once

#include <ATen/core/Tensor.h>

namespace paddle_ops::reroute {

std::optional<at::Tensor> matmul(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> bmm(const at::Tensor& x, const at::Tensor& y);
std::optional<std::tuple<at::Tensor, at::Tensor>> slogdet(const at::Tensor& x);
std::optional<at::Tensor> det(const at::Tensor& x);
std::optional<at::Tensor> inv(const at::Tensor& x);

}  // namespace paddle_ops::reroute
