// Under torch.autocast, our operators change precision as their counterparts in torch do.
#pragma once

#include <torch/library.h>

namespace paddle_ops {

// What an operator's float arguments become: left alone, autocast's dtype, or float32.
enum class Autocast { none, lower_precision, float32 };

void register_autocast(torch::Library& library, const c10::OperatorHandle& op, Autocast policy);

}  // namespace paddle_ops
