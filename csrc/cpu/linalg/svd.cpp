#include "math/linalg/svd.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, svd){isa::kName, drive<linalg::Svd>};

}  // namespace paddle_ops::cpu
