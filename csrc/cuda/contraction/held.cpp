// Launching the held kernel.
#include "cuda/contraction/held.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace held;

constexpr KernelTemplate kKernel{"cuda/contraction/held.cuh", "held::held_kernel"};

// The number of rows for each block that ends the launch soonest. Loading the columns of a block is
// taken to cost as much as 128 rows.
int64_t rows_per_block(int64_t m, int64_t column_blocks, int64_t blocks_at_once) {
  std::pair<int64_t, int64_t> best{kNever, m};
  for (int waves = 1; waves <= 8; ++waves) {
    const int64_t layers = std::max<int64_t>(1, waves * blocks_at_once / column_blocks);
    const int64_t rows = round_up(ceil_div(m, layers), kRows);
    best = std::min(best, {ceil_div(layers * column_blocks, blocks_at_once) * (rows + 128), rows});
  }
  return best.second;
}

template <class T>
void launch_held(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m[0], k = plan.k[0];
  const int64_t blocks = ceil_div(plan.n.count(), kWarps * kSpan);
  const int64_t rows = rows_per_block(m.size, blocks, kBlocksAtOnce * multiprocessors(runtime));
  const int slices = plan.is_specialised && k.size <= kDeepestHeld / 2 ? kSlices / 2 : kSlices;
  launch<T>(kKernel, {slices}, {blocks, kWarps * kWarp, ceil_div(m.size, rows)}, runtime,
            HeldJob<T>{static_cast<const T*>(job.x),
                       static_cast<const T*>(job.y),
                       static_cast<T*>(job.out),
                       float(plan.alpha),
                       Indexer<int32_t, 3>(plan.n),
                       int(m.size),
                       int(plan.n.count()),
                       int(k.size),
                       int(rows),
                       int(m.stride[kX]),
                       int(m.stride[kOut]),
                       int(k.stride[kY]),
                       {is_packable<T>(plan, plan.k, kX, job.x, kPack),
                        is_packable<T>(plan, plan.k, kY, job.y, kPack)}});
}

}  // namespace

void contract_held(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  (job.plan.dtype == DType::float16 ? launch_held<Half> : launch_held<BFloat16>)(job, runtime);
}

}  // namespace paddle_ops::cuda
