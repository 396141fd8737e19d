// The thresholds of the factorisations: each one's name, its value on the CPU, and on a GPU.
#pragma once

#include "plan/thresholds.h"

namespace paddle_ops::linalg {

struct Thresholds : NamedThresholds {
  explicit Thresholds(const Hardware& of) : NamedThresholds(of.backend) {}

  // The largest n for the small LU kernel, with elements of up to 4 bytes, of 8, and of 16. On the
  // CPU, the medium kernel was as fast from about here with a gradient, and from 24 without. On a
  // GPU, this is what fits a warp's registers.
  PADDLE_OPS_THRESHOLD(small_matrix, 20, 64);
  PADDLE_OPS_THRESHOLD(small_matrix_8_bytes, 16, 40);
  PADDLE_OPS_THRESHOLD(small_matrix_16_bytes, 12, 32);
  // The largest n for the medium one. On the CPU, one float64 matrix ties with MKL here. On a GPU,
  // this is what fits a block's shared memory.
  PADDLE_OPS_THRESHOLD(medium_matrix, 256, 160);
  // The other algorithms of the driver take a matrix whose shorter side is up to this long, if all
  // the slots of one problem fit in this many bytes. Beyond either, ATen is as fast.
  PADDLE_OPS_THRESHOLD(driven_matrix, 64, 64);
  PADDLE_OPS_THRESHOLD(driven_bytes, 128 << 10, 128 << 10);
  // The same for the singular value decomposition, with elements of up to 4 bytes, and of more.
  // Jacobi's method does several times the arithmetic of LAPACK's.
  PADDLE_OPS_THRESHOLD(rotated_matrix, 48, 64);
  PADDLE_OPS_THRESHOLD(rotated_matrix_8_bytes, 32, 64);
  // The same for the values alone, with elements of 16 bytes. LAPACK saves more on those than we
  // do.
  PADDLE_OPS_THRESHOLD(rotated_values_16_bytes, 24, 64);
  // A system with more right-hand sides than this becomes one problem for each, so that they fill
  // the lanes and the threads.
  PADDLE_OPS_THRESHOLD(sides_together, 64, 64);
  // The problems from which torch's own solves and factorisations come to us. Fewer would leave a
  // CPU's lanes empty, and a GPU's libraries put more than a warp on each.
  PADDLE_OPS_THRESHOLD(rerouted_problems, 16, 16);
  // Up to this size, even one matrix does, since torch would launch several kernels.
  PADDLE_OPS_THRESHOLD(rerouted_lone_matrix, 0, 24);
  // The largest matrix for which torch's triangular solve and Cholesky do. They are its quickest.
  PADDLE_OPS_THRESHOLD(rerouted_triangle, 64, 32);
  // The same for its SVD, if torch has one thread. With more, only ours shares out the batch.
  PADDLE_OPS_THRESHOLD(rerouted_serial_svd, 20, 64);
  // The problems from which its eigh and SVD do, for matrices of 17 to 32 rows. cuSOLVER puts a
  // whole block on each of those, and so is done sooner with a few.
  PADDLE_OPS_THRESHOLD(rerouted_middling_spectra, 0, 512);
  // The multiply-adds from which torch's own inverse comes to us. Below, the call's cost decides.
  PADDLE_OPS_THRESHOLD(rerouted_inverse, 1 << 10, 1 << 10);
};

}  // namespace paddle_ops::linalg
