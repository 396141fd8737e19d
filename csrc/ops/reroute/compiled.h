// What torch.compile needs for rerouting. torch_paddle_ops/_compile puts these into its graphs.
//
// A *twin* of an ATen operator has that operator's name and results, in the namespace
// paddle_ops_rerouted. It is rerouted whether or not the switch is on. No exported program has one.
#pragma once

#include "ops/reroute/outlook.h"

namespace paddle_ops::reroute {

// Defines the twins, and gives the names of those that take a call's place after autograd.
std::vector<std::string> define_twins();

// Why a call should stay with Inductor, given meta tensors of the likely sizes. `op` is "matmul",
// "einsum" or "det" before autograd, and "bmm" or "mm" after it.
Reason decline_in_graph(std::string_view op, at::TensorList operands, std::string_view equation,
                        Setting setting);

}  // namespace paddle_ops::reroute
