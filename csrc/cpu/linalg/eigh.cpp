#include "math/linalg/eigh.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, eigh){isa::kName, drive<linalg::Eigh>};

}  // namespace paddle_ops::cpu
