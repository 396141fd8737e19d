// The run-time arguments of a boxes kernel.
#pragma once

#include "cuda/indexer.cuh"
#include "plan/box/box.h"

namespace paddle_ops::cuda {

struct BoxJob {
  void* data[kBoxTensors];
  int64_t span[kBoxTensors];  // elements from its first to just past its last
  int64_t size[kBoxRank];
  int64_t stride[kBoxTensors][kBoxRank];
  // From one block to the next along each axis. In a result with parts, it leads to the next part.
  int64_t block_stride[kBoxTensors][kBoxRank];
  int64_t step_stride[kBoxTensors];
  Divisor<int32_t> blocks[kBoxRank];
  int has_parts;  // the results whose data are parts, in the type of the arithmetic
  double alpha;   // which scales a product
};

}  // namespace paddle_ops::cuda
