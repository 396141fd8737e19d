#pragma once

#include <cstdint>

namespace paddle_ops {

// Larger than any size or stride, yet safe to add one to. A threshold of this value is never met.
constexpr int64_t kNever = int64_t{1} << 62;

}  // namespace paddle_ops
