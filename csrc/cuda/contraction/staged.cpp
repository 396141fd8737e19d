// Launching the staged kernel.
#include "cuda/contraction/staged.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace staged;

constexpr KernelTemplate kKernel{"cuda/contraction/staged.cuh", "staged::staged_kernel"};

template <class T>
Sheet sheet_of(const Plan& plan, const Axes& side, int operand, const void* data) {
  const bool along_k = finest_stride(plan.k, operand) <= finest_stride(side, operand);
  const Axis across = (along_k ? side : plan.k).innermost();
  const Axis along = (along_k ? plan.k : side).innermost();
  const bool packed = is_packable<T>(plan, along_k ? plan.k : side, operand, data, kPack);
  const int length = round_up(along.size, along_k ? kTile : 1);
  // Lines an odd number of packs apart fall into different banks.
  const int pitch = round_up(along.size, kTile) + kPack;
  return {int(across.size),
          int(along.size),
          int(round_up(across.size, along_k ? 1 : kTile)),
          length,
          pitch,
          int(round_up(across.size, kTile)) * pitch,
          int(across.stride[operand]),
          int(along.stride[operand]),
          __builtin_ctzll(next_power_of_two(length / (packed ? kPack : 1))),
          along_k,
          packed};
}

template <class T>
void launch_staged(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const int m = plan.m.count(), n = plan.n.count(), row_tiles = ceil_div(m, kTile);
  const Sheet x = sheet_of<T>(plan, plan.m, kX, job.x), y = sheet_of<T>(plan, plan.n, kY, job.y);
  const int each = x.size + y.size + m * n;
  const int together = std::clamp(kWarps / row_tiles, 1, std::max(1, (10 << 10) / each));
  launch<T>(
      kKernel, {},
      {ceil_div(plan.batch.count(), together), kThreads, 1, (together * each + kPack) * sizeof(T)},
      runtime,
      StagedJob<T>{{static_cast<const T*>(job.x), static_cast<const T*>(job.y)},
                   static_cast<T*>(job.out),
                   float(plan.alpha),
                   Indexer<int32_t, 2>(plan.batch),
                   {x, y},
                   Divisor<int32_t>(row_tiles),
                   int(plan.batch.count()),
                   together,
                   m,
                   n,
                   int(plan.k.count())});
}

}  // namespace

void contract_staged(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  job.plan.dtype == DType::float16 ? launch_staged<Half>(job, runtime)
                                   : launch_staged<BFloat16>(job, runtime);
}

}  // namespace paddle_ops::cuda
