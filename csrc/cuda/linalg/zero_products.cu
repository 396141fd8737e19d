#include "cuda/linalg/batch.cuh"
#include "math/linalg/zero_products.h"

namespace paddle_ops::cuda {
namespace {

template <class A>
__global__ void zero_kernel(const __grid_constant__ DeviceBatch batch) {
  if (own_item() < batch.count) linalg::zero_product<A>(batch.item(own_item()));
}

void zero_products(const linalg::BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    launch_for_each_item(zero_kernel<Acc<decltype(element)>>, job, runtime);
  });
}

}  // namespace

PADDLE_OPS_FAMILY(linalg::Kernels, zero_products){"cuda", zero_products};

}  // namespace paddle_ops::cuda
