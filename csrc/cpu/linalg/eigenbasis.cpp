#include "math/linalg/eigenbasis.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, eigenbasis){isa::kName,
                                               drive<linalg::InEigenbasis, sizeof(float)>};

}  // namespace paddle_ops::cpu
