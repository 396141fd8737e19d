#include "math/linalg/cholesky.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, cholesky){isa::kName, drive<linalg::Cholesky>};

}  // namespace paddle_ops::cpu
