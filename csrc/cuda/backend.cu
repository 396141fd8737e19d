#include "cuda/contraction.cuh"

const paddle_ops::Backend* paddle_ops_backend() {
  using namespace paddle_ops;
  static const Backend backend{"cuda", cuda::contract};
  return &backend;
}
