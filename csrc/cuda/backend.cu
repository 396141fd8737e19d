#include "cuda/contraction.cuh"
#include "cuda/factorization.cuh"

const paddle_ops::Backend* paddle_ops_backend() {
  using namespace paddle_ops;
  static const Backend backend{"cuda",
                               cuda::contract,
                               cuda::factorize,
                               cuda::largest_matrix,
                               cuda::before_vendor_lu,
                               cuda::after_vendor_lu};
  return &backend;
}
