// The kernel of zero_products, with a thread for each matrix.
#pragma once

#include "cuda/linalg/batch.cuh"
#include "math/linalg/zero_products.h"

namespace paddle_ops::cuda::zeroing {

#ifdef __CUDACC__

template <class A>
__global__ void zero_kernel(const __grid_constant__ DeviceBatch batch) {
  if (own_item() < batch.count) linalg::zero_product<A>(batch.item(own_item()));
}

#endif

}  // namespace paddle_ops::cuda::zeroing
