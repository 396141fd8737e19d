#include "math/linalg/qr.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, qr_gradient){isa::kName,
                                                drive<linalg::QrGradient, sizeof(float)>};

}  // namespace paddle_ops::cpu
