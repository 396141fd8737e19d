// What NVRTC compiles the driver with. Every algorithm that `drive` launches must be included here.
#pragma once

#include "cuda/linalg/driver.cuh"
#include "math/linalg/cholesky.h"
#include "math/linalg/eigenbasis.h"
#include "math/linalg/eigh.h"
#include "math/linalg/qr.h"
#include "math/linalg/solve.h"
#include "math/linalg/svd.h"
#include "math/linalg/svd_gradient.h"
