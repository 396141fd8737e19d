#include "cuda/map/elementwise.cuh"

namespace paddle_ops::cuda {

template void map_elements<Half>(int, bool, const map::Job&, const Runtime&);
template void map_elements<BFloat16>(int, bool, const map::Job&, const Runtime&);

}  // namespace paddle_ops::cuda
