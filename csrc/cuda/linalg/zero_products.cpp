// Launching the kernel of zero_products.
#include "cuda/linalg/zero_products.cuh"

#include "cuda/linalg/batch.h"

namespace paddle_ops::cuda {
namespace {

constexpr KernelTemplate kKernel{"cuda/linalg/zero_products.cuh", "zeroing::zero_kernel"};

void zero_products(const linalg::BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    launch_for_each_item<Acc<decltype(element)>>(kKernel, {}, job, runtime);
  });
}

}  // namespace

PADDLE_OPS_FAMILY(linalg::Kernels, zero_products){"cuda", zero_products};

}  // namespace paddle_ops::cuda
