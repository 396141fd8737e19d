// The families that are nothing but the driver and an algorithm.
#include "cuda/linalg/algorithms.cuh"

#include "cuda/linalg/driver.h"

namespace paddle_ops::cuda {

using namespace linalg;

PADDLE_OPS_FAMILY(linalg::Kernels, solve){"cuda", drive<Solve>};
PADDLE_OPS_FAMILY(linalg::Kernels, cholesky){"cuda", drive<Cholesky>};
PADDLE_OPS_FAMILY(linalg::Kernels, cholesky_gradient){"cuda", drive<CholeskyGradient>};
PADDLE_OPS_FAMILY(linalg::Kernels, qr){"cuda", drive<Qr>};
PADDLE_OPS_FAMILY(linalg::Kernels, qr_gradient){"cuda", drive<QrGradient>};
PADDLE_OPS_FAMILY(linalg::Kernels, eigh){"cuda", drive<Eigh>};
PADDLE_OPS_FAMILY(linalg::Kernels, eigenbasis){"cuda", drive<InEigenbasis>};
PADDLE_OPS_FAMILY(linalg::Kernels, svd){"cuda", drive<Svd>};
PADDLE_OPS_FAMILY(linalg::Kernels, svd_gradient){"cuda", drive<SvdGradient>};

}  // namespace paddle_ops::cuda
