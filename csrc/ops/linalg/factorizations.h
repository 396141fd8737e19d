// The Cholesky and QR kernels, which P.linalg's operators and the stand-ins for torch's both run.
#pragma once

#include "math/linalg/cholesky.h"
#include "math/linalg/qr.h"
#include "ops/linalg/batch.h"

namespace paddle_ops::linalg {

inline const Driven kCholeskyFinder = Driven::of<Cholesky>("cholesky");
inline const Driven kQrFinder = Driven::of<Qr>("qr");

}  // namespace paddle_ops::linalg
