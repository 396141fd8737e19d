// Choosing the tile of the packed kernel.
#include "cuda/contraction/packed.cuh"

#include "cuda/contraction/kernels.h"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;
using namespace packed;

constexpr KernelTemplate kKernel{"cuda/contraction/packed.cuh", "packed::packed_kernel"};

template <class T, class Index, class Shape>
void launch_packed(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  PackedJob<T, Index> arguments{
      {job, partials}, {plan, Shape::kRows, Shape::kColumns}, {}, {}, {}, {}};
  for (int operand : {kX, kY}) {
    const Axes& side = operand == kX ? plan.m : plan.n;
    const void* data = operand == kX ? job.x : job.y;
    const bool along_k = runs_along_k(plan, operand);
    arguments.along_k[operand] = along_k;
    arguments.out_packable[operand] = is_packable<T>(plan, side, kOut, job.out, kQuad);
    arguments.spread[operand] =
        side.innermost().stride[kOut] == 1 && !arguments.out_packable[operand];
    arguments.packable[operand] =
        (along_k || !arguments.spread[operand]) &&
        is_packable<T>(plan, along_k ? plan.k : side, operand, data, kQuad);
  }
  launch<T, Index, Shape>(kKernel, {}, {arguments.blocks.count, Shape::kThreads, plan.parts},
                          runtime, arguments);
}

// Rough instructions for the whole product, or for as many blocks as fill a large GPU.
template <class Shape>
double estimate(const Plan& plan, const Axes& rows, const Axes& columns) {
  const double blocks = static_cast<double>(plan.batch.count()) * plan.parts *
                        ceil_div(rows.count(), Shape::kRows) *
                        ceil_div(columns.count(), Shape::kColumns);
  constexpr double own = Shape::kThreadRows * Shape::kThreadColumns;
  constexpr double per_term = own + 1.5 * (Shape::kThreadRows + Shape::kThreadColumns) +
                              6.0 * (Shape::kRows + Shape::kColumns) / Shape::kThreads +
                              80.0 / Shape::kDepth;
  const double writing = rows.innermost().stride[kOut] == 1 ? 8 : 4;
  return std::max<double>(blocks * Shape::kThreads, plan.busy_threads) *
         (round_up(plan.part_length, 8) * per_term + writing * own + 150);
}

// Launches the cheapest of the tiles, upright or on its side.
template <class T, class Index, class... Shapes>
void launch_cheapest(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const double costs[] = {estimate<Shapes>(plan, plan.m, plan.n)...,
                          estimate<Shapes>(plan, plan.n, plan.m)...};
  constexpr void (*launchers[])(const Job&, void*,
                                const Runtime&) = {launch_packed<T, Index, Shapes>...};
  const size_t choices = plan.may_swap_operands() ? std::size(costs) : sizeof...(Shapes);
  const size_t best = std::min_element(costs, costs + choices) - costs;
  launchers[best % sizeof...(Shapes)](best < sizeof...(Shapes) ? job : swap_operands(job), partials,
                                      runtime);
}

}  // namespace

void contract_packed(const Job& job, void* partials, const Runtime& runtime) {
  visit_types(job.plan, [&](auto element, auto index) {
    using T = decltype(element);
    using Index = decltype(index);
    using Square = Tile<32, 32, 4, 4, 16>;
    using Small = Tile<16, 16, 2, 2, 16>;
    using Narrow = Tile<64, 8, 4, 2, 16>;
    if constexpr (std::is_same_v<Index, int64_t>) {
      launch_cheapest<T, Index, Square>(job, partials, runtime);
    } else if (!job.plan.is_specialised) {
      launch_cheapest<T, Index, Square>(job, partials, runtime);
    } else if constexpr (std::is_same_v<T, float>) {
      launch_cheapest<T, Index, Tile<128, 128, 8, 8, 8>, Tile<128, 64, 8, 8, 8>,
                      Tile<64, 64, 8, 4, 16>, Tile<128, 32, 8, 4, 16>, Square,
                      Tile<64, 16, 4, 4, 16>, Narrow, Small>(job, partials, runtime);
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      launch_cheapest<T, Index, Tile<128, 64, 8, 8, 8>, Square, Narrow, Small>(job, partials,
                                                                               runtime);
    } else {
      launch_cheapest<T, Index, Square, Narrow, Small>(job, partials, runtime);
    }
  });
}

}  // namespace paddle_ops::cuda
