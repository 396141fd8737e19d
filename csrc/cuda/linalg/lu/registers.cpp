// Launching the LU in registers, for the smallest side that holds the matrices.
#include "cuda/linalg/lu/registers.cuh"

#include "cuda/linalg/lu/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace registers;

constexpr KernelTemplate kKernel{"cuda/linalg/lu/registers.cuh", "registers::register_kernel"};

template <class A, int Side>
bool launch_if_enough([[maybe_unused]] const Job& job, [[maybe_unused]] const Runtime& runtime) {
  if constexpr (kFits<A, Side>) {
    using Shape = Layout<A, Side>;
    const Plan& plan = job.plan;
    const int64_t n = plan.n, count = plan.batch.count();
    if (n > Side) return false;
    const bool packed = count == 1 || (plan.batch.rank() == 1 && plan.batch[0].stride[0] == n * n);
    const bool by_rows = packed && (n == 1 || (plan.row_stride == n && plan.column_stride == 1));
    const bool by_columns = packed && plan.row_stride == 1 && plan.column_stride == n;
    const int run = Shape::kPadsLines ? n : n * n, gap = gap_after<A>(run),
              tile = round_up(Shape::kMatrices * n * n / run * (run + gap), kWidest<A>);
    launch<A>(
        kKernel, {Side},
        {ceil_div(count, kWarps * Shape::kMatrices), kWarps * kWarp, 1, kWarps * tile * sizeof(A)},
        runtime,
        RegisterJob<A>{Matrices<A>(job), Indexer<int64_t, 1>(plan.batch), Divisor<int32_t>(n),
                       Divisor<int32_t>(run), count, tile, gap, by_rows || by_columns, by_columns});
  }
  return kFits<A, Side>;
}

template <class A, int... Sides>
bool launch_smallest(const Job& job, const Runtime& runtime) {
  return (launch_if_enough<A, Sides>(job, runtime) || ...);
}

}  // namespace

void factorize_in_registers(const Job& job, const Runtime& runtime) {
  bool launched = false;
  visit_inexact(job.plan.dtype, [&](auto element) {
    launched = launch_smallest<Acc<decltype(element)>, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 24, 32, 40,
                               48, 64>(job, runtime);
  });
  if (!launched) throw std::logic_error("paddle_ops: the plan gave registers too large a matrix");
}

}  // namespace paddle_ops::cuda
