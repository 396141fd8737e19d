// Which tensors the packed kernel copies, and along which axes its vectors run.
#pragma once

#include <limits>

#include "cpu/contraction/packed_sizes.h"
#include "cpu/contraction/stack_copy.h"

namespace paddle_ops::cpu::packed {

// Whether an operand's terms fall into only a few sets of the cache, and so push each other out.
template <class T>
bool crowds_cache(const Plan& plan, int operand) {
  return std::any_of(plan.k.begin(), plan.k.end(), [&](const Axis& axis) {
    return axis.size > 16 && axis.stride[operand] && axis.stride[operand] * sizeof(T) % 1024 == 0;
  });
}

template <class T>
bool copies_x(const Plan& plan) {
  const bool has_a_line_each = plan.k.innermost().stride[kX] * sizeof(T) >= kLine;
  return sizeof(T) == 2 || (has_a_line_each && crowds_cache<T>(plan, kX));
}

template <class T>
bool copies_y(const Plan& plan) {
  if (sizeof(T) == 2) return true;
  if (holds_panels(plan)) return false;
  const int64_t n = plan.n.count(), run = run_of(plan.n, kY);
  const bool is_reused = plan.m.count() > kFewRows && n > kTileColumns<T>;
  return (run < n && run % kTileColumns<T>) || is_reused || crowds_cache<T>(plan, kY);
}

// Whether the tiles cannot write straight to the result, even if one pass does the whole sum.
template <class T>
bool copies_sums(const Plan& plan) {
  const int64_t run = run_of(plan.n, kOut);
  return sizeof(T) == 2 || plan.alpha != 1 || (run < plan.n.count() && run % kLanes<T>);
}

// Rough cycles to copy one matrix of a tensor.
template <class T>
double cycles_to_copy(const Axes& rows, const Axes& columns, int tensor) {
  constexpr int64_t lanes = kLanes<T>, side = stack_copy_detail::kSquareRows<T>;
  const int64_t height = run_of(rows, tensor), run = run_of(columns, tensor);
  const double down = rows.count(), across = columns.count();
  if (height <= run) {
    const int64_t pieces =
        tensor == kOut && run < lanes && run & (run - 1) ? 2 : ceil_div(run, lanes);
    return (tensor == kOut ? 1 : 2) * kParts<T> * round_up(rows.count(), 4) * across / run * pieces;
  }
  const double squares = tensor == kOut
                             ? ceil_div(height, lanes) * (1 + ceil_div(columns.count(), side))
                             : ceil_div(height, side) * ceil_div(columns.count(), lanes);
  return down / height * squares * (5 + lanes);
}

// Rough cycles for the whole product. The constants were fitted to 1,300 drawn products on Zen 3,
// where the form that they choose takes 2% longer than the best.
template <class T>
double estimate_cycles(const Plan& plan) {
  const int64_t m = plan.m.count(), vectors = ceil_div(plan.n.count(), kLanes<T>);
  const auto for_tiles = [&](int width) {
    const double strips = ceil_div(m, tile_rows<T>(width)), sums = 1.0 * kParts<T> * m * width;
    const double latency = 4 * strips, loads = 0.6 * kParts<T> * (m + strips * width);
    return plan.k.count() * std::max({latency, loads, 0.5 * kParts<T> * sums}) + 12 * strips +
           2.5 * sums;
  };
  const int64_t last = last_tile_vectors<T>(vectors);
  double cycles = (vectors - last) / kTileVectors<T> * for_tiles(kTileVectors<T>) + for_tiles(last);
  if (copies_x<T>(plan)) cycles += cycles_to_copy<T>(plan.m, plan.k, kX);
  if (copies_y<T>(plan)) cycles += cycles_to_copy<T>(plan.k, plan.n, kY);
  if (copies_sums<T>(plan)) cycles += cycles_to_copy<T>(plan.m, plan.n, kOut);
  return cycles * plan.batch.count();
}

// Vectors run along the N axes. Exchanging the operands may fill them better. So may joining all
// those axes, but vectors that keep to the innermost one need fewer copies.
template <class T>
Job cheapest_form(const Job& given) {
  if (holds_panels(given.plan)) return given;
  Job best = given;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Job& job) {
    if (const double cycles = estimate_cycles<T>(job.plan); cycles < least)
      best = job, least = cycles;
  };
  const auto consider_both = [&](Job job) {
    consider(job);
    if (job.plan.n.rank() < 2) return;
    while (job.plan.n.rank() > 1) job.plan.batch.push(job.plan.n.remove(0));
    job.plan.batch.order_by(kOut);
    consider(job);
  };
  consider_both(given);
  if (given.plan.may_swap_operands()) consider_both(swap_operands(given));
  return best;
}

}  // namespace paddle_ops::cpu::packed
