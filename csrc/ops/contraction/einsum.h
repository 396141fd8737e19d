// An einsum as a series of contractions.
#pragma once

#include <functional>

#include "ops/contraction/contraction.h"
#include "ops/contraction/subscripts.h"

namespace paddle_ops::contraction {

// How to learn the likely value of a traced size without making the graph depend on it.
void set_size_guesser(std::function<int64_t(c10::SymInt)> guess);

// The steps that do the least work.
Network cheapest_network(const Subscripts& subscripts);

// Takes a finished network's steps. `multiply(x, y, equation, shape)` gives each one's result. The
// last is contiguous, with the axes `output`, which are the subscripts' own in any order.
using Multiply = c10::function_ref<at::Tensor(const at::Tensor&, const at::Tensor&, const Equation&,
                                              c10::SymIntArrayRef)>;
at::Tensor take_steps(const Subscripts& subscripts, const Network& network, at::TensorList operands,
                      const std::string& output, Multiply multiply);

// The whole einsum, for two or more operands.
at::Tensor contract_all(const Subscripts& subscripts, at::TensorList operands,
                        const std::string& output);

}  // namespace paddle_ops::contraction
