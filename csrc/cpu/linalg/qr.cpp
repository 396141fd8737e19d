#include "math/linalg/qr.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, qr){isa::kName, drive<linalg::Qr>};

}  // namespace paddle_ops::cpu
