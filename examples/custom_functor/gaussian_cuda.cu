#include "gaussian.h"

TORCH_LIBRARY_IMPL(example, CUDA, library) { register_kernels(library); }
