#include "math/linalg/solve.h"

#include "cpu/linalg/driver.h"

namespace paddle_ops::cpu {

PADDLE_OPS_FAMILY(linalg::Kernels, solve){isa::kName, drive<linalg::Solve>};

}  // namespace paddle_ops::cpu
