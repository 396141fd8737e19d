#include "math/linalg/svd_gradient.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, svd_gradient){isa::kName,
                                                 drive<linalg::SvdGradient, sizeof(float)>};

}  // namespace paddle_ops::cpu
