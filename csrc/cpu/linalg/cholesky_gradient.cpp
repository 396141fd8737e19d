#include "math/linalg/cholesky.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, cholesky_gradient){
    isa::kName, drive<linalg::CholeskyGradient, sizeof(float)>};

}  // namespace paddle_ops::cpu
