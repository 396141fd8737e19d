// The tiles kernel with our own functors, as NVRTC compiles it.
#pragma once

#include "cuda/map/map.cuh"
#include "math/map/elementwise.h"
