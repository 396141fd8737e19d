// Launching the tall kernel.
#include "cuda/contraction/tall.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace tall;

constexpr KernelTemplate kKernel{"cuda/contraction/tall.cuh", "tall::tall_kernel"};

}  // namespace

void contract_tall(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  const Axis m = job.plan.m[0], n = job.plan.n[0], k = job.plan.k[0];
  const int quads = ceil_div(n.size, 8);
  const size_t bytes = tall_shared_bytes(k.size, n.size);
  const int64_t blocks =
      std::min<int64_t>(ceil_div(m.size, kWarps * kRows), kBlocksAtOnce * multiprocessors(runtime));
  launch(kKernel, {quads}, {blocks, kWarps * kWarp, 1, bytes}, runtime,
         TallJob{static_cast<const float*>(job.x), static_cast<const float*>(job.y),
                 static_cast<float*>(job.out), float(job.plan.alpha), int(m.size), int(n.size),
                 int(k.size), int(k.stride[kY]), int(n.stride[kY])});
}

}  // namespace paddle_ops::cuda
