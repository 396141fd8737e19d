#include "cuda/map/elementwise.cuh"

namespace paddle_ops::cuda {

template void map_elements<int32_t>(int, bool, const map::Job&, const Runtime&);
template void map_elements<int64_t>(int, bool, const map::Job&, const Runtime&);

}  // namespace paddle_ops::cuda
