// The version of torch that the operators are built against, such as 213 for 2.13.
#pragma once

#include <torch/version.h>

#define PADDLE_OPS_TORCH_VERSION (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)
