#include "gaussian.h"

TORCH_LIBRARY(example, library) {
  library.def("gaussian(Tensor x, Tensor mean, Tensor log_scale, int axis) -> (Tensor, Tensor)");
  library.def(
      "gaussian_grad(Tensor g, Tensor x, Tensor mean, Tensor log_scale, int axis) -> Tensor[]");
}

TORCH_LIBRARY_IMPL(example, CPU, library) { register_kernels(library); }
TORCH_LIBRARY_IMPL(example, Meta, library) { register_kernels(library); }
