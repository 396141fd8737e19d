// Which kernel a contraction gets on the CPU. The table is at the end.
#include "plan/contraction/accepts.h"
#include "plan/contraction/arrange.h"
#include "plan/contraction/blas.h"
#include "plan/contraction/table.h"

namespace paddle_ops::contraction {
namespace {

// ---- Rows

bool is_real_float_of_any_size(DType dtype) {
  return is_real_float(dtype) || is_16_bit_float(dtype);
}

bool is_prepacked(const Product& p) { return p.k >= p.t.shortest_panel && holds_panels(p.plan); }

bool suits_direct(const Product& p) {
  const auto& [rows, columns, across] = p.matrix;
  if (columns.size == 1 || columns.size > kWidestDirect || p.plan.k.rank() > 1 ||
      p.k > std::min<int64_t>(p.t.direct_depth, kDeepestDirect) ||
      !is_real_float_of_any_size(p.plan.dtype))
    return false;
  if (rows.size == 1 && p.k == 1) return false;  // scaled rows have kernels of their own
  const bool is_deep = p.k > p.t.direct_cheap_depth;
  const int64_t full = p.t.direct_full_side;
  // 16-bit operands are widened first, which must serve several results.
  if (is_16_bit_float(p.plan.dtype))
    return rows.size > 1 && rows.size * columns.size >= 2 * kFullLanes &&
           (!is_deep || columns.size > full);
  if (is_deep && (rows.size <= full || columns.size < full)) return false;
  // The packed kernel loads each number of x once for several vectors of a wide row.
  if (is_deep && columns.size >= 4 * kFullLanes) return false;
  // A matrix that is strided both ways is gathered, which many rows must pay for.
  return columns.stride[across] == 1 || p.plan.k.innermost().stride[across] == 1 ||
         rows.size >= kFullLanes;
}

// The packed kernel reads such matrices where they lie. One row times long rows streams better.
bool is_few_rows_times_matrices(const Product& p) {
  const auto& [rows, columns, across] = p.matrix;
  if (p.k < p.t.few_rows_depth || p.plan.k.rank() != 1) return false;
  if (rows.size == 1 && is_16_bit_float(p.plan.dtype)) return false;  // widened for a single use
  return rows.size == (across == kY ? p.m : p.n) && rows.size <= p.t.few_rows &&
         columns.size >= p.t.few_rows_columns &&
         columns.size < (rows.size > 1 ? kWidestDirect : 2 * kFullLanes) &&
         columns.stride[across] == 1 && p.plan.k[0].stride[across] < 2 * columns.size;
}

bool map_can_run(const Plan& plan) {
  const int rank = plan.batch.rank() + plan.m.rank() + plan.n.rank() + plan.k.rank();
  return plan.alpha == 1 && is_real_float_of_any_size(plan.dtype) && rank <= Axes::kCapacity;
}

// Rows too long for the registers and too short to stream, each scaled by a number, and perhaps
// added up. The map's order of addition depends on the batch, so it gets no ordered sum.
bool scales_middling_rows(const Product& p) {
  const int64_t row = p.matrix.columns.size;
  if (p.outputs < p.t.scaled_rows_size || row <= p.t.register_side || row >= 2 * kFullLanes ||
      !map_can_run(p.plan))
    return false;
  const int larger = larger_operand(p.plan);
  return p.k == 1 || (p.k > p.t.ordered_sum && p.narrow == 1 &&
                      p.plan.side(larger).innermost().stride[larger] == 1);
}

// Element by element, and perhaps with a sum. The other kernels are faster than the map where they
// can read a sum or a long row of the result in whole vectors, and slower where they would gather.
bool multiplies_elements(const Product& p) {
  const Plan& plan = p.plan;
  if (plan.is_of_matrices || p.outputs < p.t.scaled_rows_size / p.k || !map_can_run(plan))
    return false;
  const Axis row = plan.batch.innermost();
  if (p.k == 1) return row.stride[kOut] == 1 && row.stride[larger_operand(plan)] == 1;
  if (p.narrow > p.t.thin_side) return false;
  const auto is_run = [](const Axis& axis) {
    return std::max(axis.stride[kX], axis.stride[kY]) == 1;
  };
  const auto is_long_row = [&](const Axis& axis) {
    return axis.stride[kOut] == 1 && axis.size >= kFullLanes && is_run(axis);
  };
  return !is_run(plan.k.innermost()) && !is_long_row(row) && !is_long_row(plan.m.innermost()) &&
         !is_long_row(plan.n.innermost());
}

// Real rows that are contiguous in both operands, with enough results in a run to fill vectors.
bool is_batch_of_short_dots(const Product& p) {
  const Plan& plan = p.plan;
  const auto is_long_run = [](const Axes& axes) {
    return axes.innermost().stride[kOut] == 1 && axes.innermost().size >= kFullLanes;
  };
  return p.k >= p.t.shortest_dot && p.k < p.t.long_sum && p.narrow == 1 &&
         plan.dtype < DType::complex64 && plan.k.rank() == 1 && plan.k[0].stride[kX] == 1 &&
         plan.k[0].stride[kY] == 1 &&
         (is_long_run(plan.batch) || is_long_run(plan.m) || is_long_run(plan.n));
}

// Its writes are best made in order, a matrix of the result at a time.
bool is_bound_by_writes(const Product& p) {
  return p.k <= kFullLanes && p.matrix.rows.size > 1 && p.matrix.columns.size >= p.t.packed_row &&
         reuses_operands(p);
}

// All the results of a sum fit the registers, or there is only one row of them.
bool has_few_results(const Product& p) {
  return p.longest_inner_side() <= p.t.register_side || p.narrow == 1;
}

bool as_packed_matrices(Plan& plan, const Product& p) {
  keep_result_matrix(plan, p.matrix);
  return as_packed(plan, p);
}

// ---- Substitutes for the tiny kernel

// One dense array of short rows: their dot products with another, or each times a number.
bool has_short_rows(const Plan& plan, const Hardware& cpu) {
  constexpr int64_t kFewestRows = 64;
  if (plan.batch.rank() != 1 || plan.batch[0].size < kFewestRows ||
      plan.k.rank() + plan.m.rank() + plan.n.rank() != 1 || !cpu.vector_bytes ||
      !is_real_float_of_any_size(plan.dtype))
    return false;
  const Axis row = plan.k.rank() ? plan.k[0] : plan.m.rank() ? plan.m[0] : plan.n[0];
  // The one tensor that the row does not run through has a number for each row.
  const int of_numbers = plan.k.rank() ? kOut : plan.m.rank() ? kY : kX;
  Offsets along{1, 1, 1}, across{row.size, row.size, row.size};
  along[of_numbers] = 0, across[of_numbers] = 1;
  return row.size <= kLongestShortRow && row.stride == along && plan.batch[0].stride == across;
}

// Neighbouring results have neighbouring terms in both operands.
bool multiplies_columns(const Plan& plan, const Hardware&) {
  const Axis& lane = plan.batch[plan.lane];
  return lane.size > 1 && lane.stride[kX] == 1 && lane.stride[kY] == 1 && lane.stride[kOut] == 1;
}

// Each row of the result is a weighted sum of contiguous rows. The kernel wants those in y, and
// exchanging complex operands would change how a small product rounds.
bool combines_rows(const Plan& plan, const Hardware&) {
  const Offsets& along = plan.batch[plan.lane].stride;
  return plan.m.rank() + plan.n.rank() == 0 && along[kOut] == 1 && along[kX] + along[kY] == 1 &&
         (plan.dtype < DType::complex64 || along[kY]);
}

// The same with one term, and with enough rows for threads to take whole ones.
bool scales_rows(const Plan& plan, const Hardware& cpu) {
  return plan.k.rank() == 0 && combines_rows(plan, cpu) &&
         plan.batch.count() >= 4 * plan.threads * plan.batch[plan.lane].size;
}

// ---- Substitutes for the reduce kernel

// A sum of outer products of short vectors, or of products of small square matrices. A row of one
// operand must be contiguous, and fit a vector.
bool sums_small_weights(const Plan& plan, const Hardware& cpu) {
  if (!is_real_float(plan.dtype) || !plan.k.rank()) return false;
  const int y = plan.n.innermost().stride[kY] == 1 ? kY : kX, x = 1 - y;
  const Axis m = plan.side(x).innermost(), n = plan.side(y).innermost(), k = plan.k.innermost();
  const int lanes =
      std::min(kLargestSmallWeight, std::max(16, cpu.vector_bytes) / info(plan.dtype).bytes);
  if (m.size > kLargestSmallWeight || !plan.k[0].stride[y]) return false;
  if (plan.k.rank() == 1) return n.size <= lanes && n.stride[y] == 1;
  return plan.k.rank() == 2 && m.size > 1 && n.size == m.size && k.size <= lanes &&
         k.stride[kX] == 1 && k.stride[kY] == 1 && plan.k[0].stride[x];
}

// Each sum has one result. Along it, each operand is contiguous or stands still.
bool has_contiguous_dots(const Plan& plan, const Hardware&) {
  const Axis k = plan.k.innermost();
  return plan.m.rank() + plan.n.rank() == 0 && std::max(k.stride[kX], k.stride[kY]) == 1 &&
         (k.size >= kFullLanes || plan.k.rank() == 1);
}

// Many contiguous rows times one strided vector, which is better copied once than gathered for
// each.
bool has_strided_vector(const Plan& plan, const Hardware&) {
  if (plan.k.rank() != 1 || plan.m.rank() + plan.n.rank() || plan.batch.count() < 4) return false;
  const Offsets& along = plan.k[0].stride;
  const int rows = along[kX] == 1 ? kX : kY, vector = 1 - rows;
  return along[rows] == 1 && along[vector] != 1 && !plan.batch.reach(vector);
}

// Adding up the lanes of each such sum would take longer than its multiplications.
bool sums_are_short_for_lanes(const Plan& plan, const Hardware& cpu) {
  constexpr int64_t kLongest = 128;
  return plan.k.rank() == 1 && plan.k[0].size <= kLongest && plan.parts == 1 && plan.batch.rank() &&
         plan.dtype < DType::complex64 && cpu.vector_bytes;
}

bool has_short_dots(const Plan& plan, const Hardware& cpu) {
  return sums_are_short_for_lanes(plan, cpu) && has_contiguous_dots(plan, cpu) &&
         plan.k[0].stride[kX] == plan.k[0].stride[kY];
}

bool has_short_strided_vector(const Plan& plan, const Hardware& cpu) {
  return sums_are_short_for_lanes(plan, cpu) && has_strided_vector(plan, cpu);
}

// ---- The table

// The kind of product, the test for it, and how it is computed.
constexpr std::initializer_list<Row> kCpuRows = {
    {"prepacked", is_prepacked, as_posed<Kernel::packed>},
    {"direct", suits_direct, as_matrices<Kernel::direct>},
    {"few rows", is_few_rows_times_matrices, as_packed_matrices},
    {"middling rows", scales_middling_rows, as_posed<Kernel::map>},
    {"elementwise", multiplies_elements, as_posed<Kernel::map>},
    {"short dots", is_batch_of_short_dots, as_dot_products},
    {"tiny", is_tiny, as_tiny_matrices},
    {"shallow", is_shallow, as_stream},
    {"sums over points", sums_over_points, as_shared_sums},
    {"blas", suits_blas, as_blas_calls},
    {"bound by writes", is_bound_by_writes, as_packed_matrices},
    {"reused operands", reuses_operands, as_packed},
    {"short or strided sums", has_short_or_strided_sums, as_stream},
    {"few results", has_few_results, as_dots_or_shared_sums},
    {"anything else", is_anything, as_packed},
};

// A kernel, the one that it replaces, and when.
constexpr std::initializer_list<Substitute> kCpuSubstitutes = {
    {Kernel::short_rows, Kernel::tiny, has_short_rows},
    {Kernel::columns, Kernel::tiny, multiplies_columns},
    {Kernel::scaled_rows, Kernel::tiny, scales_rows},
    {Kernel::combined_rows, Kernel::tiny, combines_rows},
    {Kernel::small_weights, Kernel::reduce, sums_small_weights},
    {Kernel::copied_short_dots, Kernel::reduce, has_short_strided_vector},
    {Kernel::copied_dots, Kernel::reduce, has_strided_vector},
    {Kernel::short_dots, Kernel::reduce, has_short_dots},
    {Kernel::dots, Kernel::reduce, has_contiguous_dots},
};

}  // namespace

const Table kCpuTable{kCpuRows, kCpuSubstitutes};

}  // namespace paddle_ops::contraction
