// Choosing the class of a contraction.
#include "plan/contraction/plan.h"

#include <sstream>

#include "plan/contraction/arrange.h"
#include "plan/contraction/vendor.h"

namespace paddle_ops::contraction {
namespace {

// Leaves a kernel room to cut two of the result's axes in two.
constexpr int kMostResultAxes = Axes::kCapacity - 2;

bool suits_direct(const Problem& p, const ResultMatrix& matrix, const Thresholds& limits) {
  const auto& [rows, columns, across] = matrix;
  const int64_t k = p.k.count();
  if (!(is_real_float(p.dtype) || is_16_bit_float(p.dtype)) || p.k.rank() > 1 ||
      k > std::min<int64_t>(limits.direct_depth, kDeepestDirect) || columns.size == 1 ||
      columns.size > kWidestDirect)
    return false;
  // Rows that are only scaled have kernels of their own. A matrix that is strided both ways is
  // gathered, which many rows must pay for.
  if (rows.size == 1 && k == 1) return false;
  // 16-bit operands are widened first, which must serve several results.
  if (is_16_bit_float(p.dtype))
    return rows.size > 1 && rows.size * columns.size >= 2 * kFullLanes &&
           (k <= limits.register_side || columns.size > limits.register_side);
  // A longer sum is bound by arithmetic, so its vectors must be well filled, and used often.
  if (k > limits.register_side &&
      (rows.size <= limits.register_side || columns.size < limits.register_side))
    return false;
  // The packed kernel loads each number of x once for several vectors of a wide row.
  if (k > limits.register_side && columns.size >= 4 * kFullLanes) return false;
  return columns.stride[across] == 1 || p.k.innermost().stride[across] == 1 ||
         rows.size >= kFullLanes;
}

bool suits_staged(const Plan& p, const ResultMatrix& matrix, const Thresholds& limits) {
  const int64_t m = matrix.rows.size, n = matrix.columns.size, k = p.k.count();
  return limits.hardware.compute_capability >= 80 && is_16_bit_float(p.dtype) &&
         p.has_short_indices && p.k.rank() == 1 && std::min({m, n, k}) > limits.register_side &&
         std::max({m, n, k}) <= std::min<int64_t>(limits.staged_side, kLargestStaged);
}

// With more than 32 columns a matrix, the vendor's batched product is as fast.
bool suits_held(const Plan& p, const ResultMatrix& matrix, const Thresholds& limits) {
  const auto& [rows, columns, across] = matrix;
  const Axis k = p.k.innermost();
  const int64_t matrices = (across == kY ? p.n : p.m).count() / columns.size;
  return limits.hardware.compute_capability >= 80 && is_16_bit_float(p.dtype) &&
         p.has_short_indices && rows.size >= limits.shortest_held && matrices >= 8 &&
         matrices * rows.size * columns.size == p.outputs() && columns.size <= 32 &&
         columns.size % 8 == 0 && p.k.rank() == 1 && k.size % 8 == 0 && k.size <= kDeepestHeld &&
         k.stride[1 - across] == 1 && rows.stride[1 - across] % 8 == 0;
}

// Whether an operand's matrices follow each other without a gap, by rows or by columns.
bool is_dense_batch(const Problem& p, int operand) {
  const Axis side = (operand == kX ? p.m : p.n)[0], k = p.k[0];
  const int64_t across = side.stride[operand], along = k.stride[operand];
  return p.batch[0].stride[operand] == side.size * k.size &&
         ((along == 1 && across == k.size) || (across == 1 && along == side.size));
}

bool suits_batched(const Plan& p, const ResultMatrix& matrix, const Thresholds& limits) {
  const int64_t m = matrix.rows.size, n = matrix.columns.size, k = p.k.count();
  return is_real_float(p.dtype) && p.has_short_indices && p.batch.rank() == 1 && p.m.rank() == 1 &&
         p.n.rank() == 1 && p.k.rank() == 1 && p.batch[0].size >= limits.shortest_batched &&
         std::min({m, n, k}) > 4 && std::max({m, n, k}) <= kLargestBatched &&
         is_dense_batch(p, kX) && is_dense_batch(p, kY);
}

// Rows of a multiple of 8 would collide in the banks of shared memory, and suit the other kernels.
bool suits_tall(const Plan& p, const ResultMatrix& matrix, const Thresholds& limits) {
  const auto& [rows, columns, across] = matrix;
  const Axis k = p.k.innermost();
  const auto fits = [](int64_t n) { return n >= kNarrowestTall && n <= kWidestTall && n % 8; };
  return p.dtype == DType::float32 && p.has_short_indices && rows.size >= limits.shortest_tall &&
         rows.size * columns.size == p.outputs() && p.k.rank() == 1 && fits(k.size) &&
         fits(columns.size) && k.stride[1 - across] == 1 && rows.stride[1 - across] == k.size;
}

// The packed kernel reads such matrices where they lie. A lone row streams long rows better.
bool is_few_rows_times_matrices(const Problem& p, const ResultMatrix& matrix,
                                const Thresholds& limits) {
  const auto& [rows, columns, across] = matrix;
  const Axis k = p.k.innermost();
  if (rows.size == 1 && is_16_bit_float(p.dtype)) return false;  // it would widen them for one use
  return rows.size == (across == kY ? p.m : p.n).count() && rows.size <= limits.few_rows &&
         p.k.rank() == 1 && k.size > limits.tiny_side && columns.size > limits.register_side &&
         columns.size < (rows.size > 1 ? kWidestDirect : 2 * kFullLanes) &&
         columns.stride[across] == 1 && k.stride[across] < 2 * columns.size;
}

// Adding up the lanes of a shared sum takes time, for each of its results.
bool is_short_sum(const Problem& p, const Thresholds& limits) {
  const Offsets along = p.k.innermost().stride;
  const int64_t narrow = std::min(p.m.count(), p.n.count());
  const bool dots = narrow == 1 && std::max(along[kX], along[kY]) == 1;
  const int64_t sums = narrow == 1 ? p.outputs() : p.batch.count();
  return p.k.count() < (dots || sums < kFullLanes ? limits.long_sum : limits.long_strided_sum);
}

// Whether neighbours in an operand's memory are better reached along k than along the axes that the
// tiny and skinny kernels spread over their lanes.
bool sum_is_nearest_in(int operand, const Problem& p, int64_t held_side) {
  const auto finest_long_stride = [operand](const Axes& axes, int64_t longer_than) {
    int64_t finest = kNever;
    for (const Axis& axis : axes)
      if (axis.size > longer_than && axis.stride[operand])
        finest = std::min(finest, axis.stride[operand]);
    return finest;
  };
  const int64_t across = std::min(finest_long_stride(p.batch, held_side),
                                  finest_long_stride(operand == kX ? p.m : p.n, held_side));
  const int64_t along = finest_long_stride(p.k, held_side);
  return (along == kNever ? p.k[0].stride[operand] : along) <= across;
}

// The same for the larger operand, or for both of a batch of dot products.
bool sum_is_nearest(const Problem& p, int64_t held_side) {
  const int larger = larger_operand(p);
  return sum_is_nearest_in(larger, p, held_side) &&
         (p.m.rank() || p.n.rank() || sum_is_nearest_in(1 - larger, p, held_side));
}

// Real rows that are contiguous in both operands, with enough results in a run to fill vectors.
bool is_batch_of_dots(const Problem& p) {
  const Offsets along = p.k.innermost().stride;
  const auto is_long_run = [](const Axes& axes) {
    return axes.innermost().stride[kOut] == 1 && axes.innermost().size >= kFullLanes;
  };
  return p.dtype < DType::complex64 && p.k.rank() == 1 && along[kX] == 1 && along[kY] == 1 &&
         (p.m.rank() == 0 || p.n.rank() == 0) &&
         (is_long_run(p.batch) || is_long_run(p.m) || is_long_run(p.n));
}

bool suits_vendor(const Plan& plan, const Thresholds& limits) {
  const int64_t m = plan.m.count(), n = plan.n.count(), k = plan.k.count();
  if (is_integer(plan.dtype) || k <= limits.register_side || std::max(m, n) <= limits.register_side)
    return false;
  if (std::min(m, n) == 1) return plan.batch.rank() == 0 && m * n * k >= limits.blas_vector_size;
  // A batched call never splits K, so a few long sums would leave most of the machine idle.
  const int64_t tasks = packed_tasks(plan, limits);
  if (plan.batch.rank() && 16 * tasks <= limits.packed_tasks && k >= 64 * std::max(m, n))
    return false;
  // A longer sum makes up for a side that is a little short.
  const int64_t side = vendor_side(plan.dtype, limits);
  return std::min({m, n, k}) >= side || (std::min(m, n) >= side - side / 4 && k / 3 >= side);
}

// The packed kernel keeps up only in float32: with a short side, or with a short sum whose results
// it can write four at a time.
bool suits_widened(const Plan& plan, const Thresholds& limits) {
  const int64_t m = plan.m.count(), n = plan.n.count();
  if (limits.hardware.compute_capability != 90 || plan.dtype < DType::float32 ||
      !plan.has_short_indices)
    return false;
  if (plan.dtype != DType::float32)
    return std::min(m, n) > 1 && std::max(m, n) >= limits.widened_side_8_bytes;
  return std::min(m, n) >= limits.widened_side &&
         (plan.k.count() > limits.register_side || result_row(plan) % 4);
}

// In double precision the vendor has the same tensor cores, and feeds them better in a long sum.
// In single precision it is as fast with long sides, and faster in TF32.
bool vendor_outruns_widened(const Plan& plan) {
  constexpr int64_t kLongSum = 96, kLongSide = 256;
  const int64_t k = plan.k.count();
  if (plan.dtype == DType::float64 || plan.dtype == DType::complex128) return k >= kLongSum;
  return plan.allows_tf32 || std::min({plan.m.count(), plan.n.count(), k}) >= kLongSide;
}

// For the widened kernel or the vendor, if either suits. The vendor is better at a small result.
bool arrange_large(Plan& plan, const Thresholds& limits) {
  const auto for_vendor = [&] {
    return suits_vendor(plan, limits) && arrange_for_vendor(plan, limits);
  };
  const auto widened = [&] { return suits_widened(plan, limits) && arrange_widened(plan, limits); };
  const bool vendor_leads =
      vendor_outruns_widened(plan) || packed_tasks(plan, limits) < limits.widened_blocks;
  return vendor_leads ? for_vendor() || widened() : widened() || for_vendor();
}

// Long sums for small matrices, as in the gradient of a transform that many points share.
bool sums_over_points(const Problem& p, const Thresholds& limits) {
  constexpr int64_t kCoordinates = 4;
  const int64_t narrow = std::min(p.m.count(), p.n.count());
  return narrow > 1 &&
         std::max({narrow, p.m.innermost().size, p.n.innermost().size}) <= kCoordinates &&
         !is_short_sum(p, limits) && sum_is_nearest(p, limits.register_side);
}

// Rows too short to stream and too long to hold, each scaled by a number, and perhaps added up. A
// sum of few terms is left to the tiny kernel, whose order of addition does not depend on the
// batch.
bool scales_middling_rows(const Problem& p, const Thresholds& limits) {
  const int64_t k = p.k.count(), row = result_row(p);
  if (p.outputs() < limits.scaled_rows_size || row <= limits.register_side || row >= 2 * kFullLanes)
    return false;
  const int operand = larger_operand(p);
  return k == 1 || (k > limits.tiny_side && (p.m.rank() == 0 || p.n.rank() == 0) &&
                    (operand == kX ? p.m : p.n).innermost().stride[operand] == 1);
}

// Element by element, and perhaps with a sum. The other classes are faster where they can read a
// sum or a long row of the result in whole vectors, and slower where they would gather.
bool multiplies_elements(const Problem& p, const Thresholds& limits) {
  const int64_t k = p.k.count();
  if (p.is_of_matrices || p.outputs() < limits.scaled_rows_size / k) return false;
  const Axis row = p.batch.innermost();
  if (k == 1) return row.stride[kOut] == 1 && row.stride[larger_operand(p)] == 1;
  if (std::min(p.m.count(), p.n.count()) > limits.thin_side)
    return false;  // reuse pays for packing
  const auto is_run = [](const Axis& axis) {
    return std::max(axis.stride[kX], axis.stride[kY]) == 1;
  };
  const auto is_long_row = [&](const Axis& axis) {
    return axis.stride[kOut] == 1 && axis.size >= kFullLanes && is_run(axis);
  };
  return !is_run(p.k.innermost()) && !is_long_row(row) && !is_long_row(p.m.innermost()) &&
         !is_long_row(p.n.innermost());
}

bool suits_map(const Problem& p, const Thresholds& limits) {
  const int rank = p.batch.rank() + p.m.rank() + p.n.rank() + p.k.rank();
  return p.alpha == 1 && (is_real_float(p.dtype) || is_16_bit_float(p.dtype)) &&
         rank <= Axes::kCapacity &&
         (scales_middling_rows(p, limits) || multiplies_elements(p, limits));
}

void write_sizes(std::ostream& text, const char* name, const Axes& axes) {
  text << ' ' << name << '=';
  if (axes.rank() == 0) text << 1;
  for (int i = 0; i < axes.rank(); ++i) text << (i ? "x" : "") << axes[i].size;
}

}  // namespace

bool Problem::add(const Axis& axis) {
  const bool in_x = axis.stride[kX], in_y = axis.stride[kY];
  Axes& role = axis.stride[kOut] == 0 ? k : in_x == in_y ? batch : in_x ? m : n;
  return role.append(axis) && batch.rank() + m.rank() + n.rank() <= kMostResultAxes;
}

Plan plan(const Problem& problem, const Thresholds& limits) {
  Plan plan;
  static_cast<Problem&>(plan) = problem;
  if (plan.k.rank() > 1) plan.k.order_by(larger_operand(problem));
  const int64_t k = plan.part_length = plan.k.count();
  const int64_t narrow = std::min(plan.m.count(), plan.n.count());
  const int64_t wide = std::max(plan.m.count(), plan.n.count());
  const int64_t wide_side = std::max(plan.m.innermost().size, plan.n.innermost().size);
  const int64_t small = limits.register_side, bytes = info(plan.dtype).bytes;
  // Too long to hold, and too short to stream.
  const bool has_middling_side = wide_side > small && wide_side < kWidestDirect;
  plan.fits_cache = plan.outputs() + plan.reach(kX) + plan.reach(kY) <= limits.cached_bytes / bytes;
  plan.bypasses_cache = plan.outputs() >= limits.hardware.uncached_bytes / bytes;
  plan.has_short_indices = std::max({plan.reach(kX) / 2, plan.reach(kY) / 2, k / 2,
                                     plan.outputs()}) < limits.hardware.largest_short_index / 2;
  plan.busy_threads = limits.busy_threads;
  const ResultMatrix matrix(plan);

  const bool cpu = limits.backend == Backend::cpu;
  if (cpu && k >= limits.shortest_panel && holds_panels(plan)) {
    plan.kernel = Kernel::packed;
  } else if (suits_direct(plan, matrix, limits)) {
    arrange_matrices(plan, Kernel::direct, matrix);
  } else if (suits_staged(plan, matrix, limits)) {
    // Large matrices leave room for too few blocks at once.
    const bool is_large =
        std::min({matrix.rows.size, matrix.columns.size, k}) >= limits.staged_blas_side;
    if (!is_large || !arrange_for_vendor(plan, limits))
      arrange_matrices(plan, Kernel::staged, matrix);
  } else if (suits_held(plan, matrix, limits)) {
    plan.kernel = Kernel::held;
  } else if (suits_batched(plan, matrix, limits)) {
    arrange_matrices(plan, Kernel::batched, matrix);
  } else if (suits_tall(plan, matrix, limits)) {
    arrange_matrices(plan, Kernel::tall, matrix);
  } else if (is_few_rows_times_matrices(plan, matrix, limits)) {
    arrange_matrices(plan, Kernel::packed, matrix);
    arrange_packed(plan, limits);
  } else if (cpu && suits_map(plan, limits)) {
    plan.kernel = Kernel::map;
  } else if (cpu && k >= limits.shortest_dot && k < limits.long_sum && is_batch_of_dots(plan)) {
    arrange_reduce(plan, limits, 1);
  } else if (std::max(wide, k) <= limits.tiny_side && narrow * wide * bytes <= limits.tiny_bytes) {
    arrange_stream(plan, limits, limits.tiny_side);
  } else if (k <= limits.streamed_depth ||
             (k <= small && (narrow <= small || result_row(plan) < small))) {
    arrange_stream(plan, limits, small);
  } else if (sums_over_points(plan, limits)) {
    arrange_reduce(plan, limits, small);
  } else if (arrange_large(plan, limits)) {
    return plan;
  } else if (wide > small &&
             narrow > (has_middling_side && k >= limits.long_sum ? 1 : limits.thin_side)) {
    // Such a product is bound by its writes, which are best made in order.
    if (cpu && k <= kFullLanes && matrix.rows.size > 1 && matrix.columns.size >= limits.packed_row)
      arrange_matrices(plan, Kernel::packed, matrix);
    arrange_packed(plan, limits);
  } else if (is_short_sum(plan, limits) || !sum_is_nearest(plan, small)) {
    arrange_stream(plan, limits, small);
  } else if (wide_side <= small || narrow == 1) {
    // A matrix whose rows run along k is a batch of dot products.
    const bool rows = narrow == 1 && plan.k.innermost().stride[larger_operand(plan)] == 1 &&
                      plan.k.innermost().size >= kFullLanes;
    arrange_reduce(plan, limits, rows ? 1 : small);
  } else {
    arrange_packed(plan, limits);
  }
  return plan;
}

bool beats_aten(const Problem& problem, bool aten_expands, const Thresholds& limits) {
  if (aten_expands) return true;
  const double work = static_cast<double>(problem.outputs()) * problem.k.count();
  const int64_t least = problem.batch.rank() ? limits.rerouted_batch : limits.rerouted_matrix;
  return work >= least && plan(problem, limits).kernel != Kernel::vendor;
}

std::string describe(const Plan& plan) {
  static constexpr const char* kNames[] = {"direct",  "tiny", "skinny",  "reduce", "staged", "held",
                                           "batched", "tall", "widened", "packed", "vendor", "map"};
  std::ostringstream text;
  text << kNames[static_cast<int>(plan.kernel)] << ' ' << info(plan.dtype).name;
  write_sizes(text, "batch", plan.batch);
  write_sizes(text, "M", plan.m);
  write_sizes(text, "N", plan.n);
  write_sizes(text, "K", plan.k);
  if (plan.parts > 1) text << " parts=" << plan.parts;
  for (int operand : {kX, kY}) {
    if (plan.conjugate[operand]) text << " conj(" << "xy"[operand] << ')';
    if (plan.repack[operand].rank()) text << " repack(" << "xy"[operand] << ')';
  }
  if (plan.alpha != 1) text << " alpha=" << plan.alpha;
  return text.str();
}

}  // namespace paddle_ops::contraction
