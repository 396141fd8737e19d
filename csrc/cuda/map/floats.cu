#include "cuda/map/elementwise.cuh"

namespace paddle_ops::cuda {

template void map_elements<float>(int, bool, const map::Job&, const Runtime&);
template void map_elements<double>(int, bool, const map::Job&, const Runtime&);

}  // namespace paddle_ops::cuda
