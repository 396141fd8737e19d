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

// Two sides make tiles, and so does one if the matrix runs along it or its sum has several axes.
// But long rows that are only scaled or added up are better streamed whole.
bool makes_tiles(const Product& p) {
  // Small matrices of these dtypes are better converted one to a lane.
  if (is_16_bit_float(p.plan.dtype) || is_complex(p.plan.dtype)) {
    const bool has_long_rows = p.narrow > 1 && p.longest_inner_side() > p.t.register_side;
    // Tiles need not part the real and imaginary numbers. That was 1.2 to 2.5 times as fast, unless
    // they were mostly empty.
    const bool has_long_complex_sums = is_complex(p.plan.dtype) && p.k >= p.t.long_sum &&
                                       p.narrow > 1 && p.m * p.n >= p.t.register_side;
    return !is_shallow(p) && (has_long_rows || has_long_complex_sums || reuses_operands(p));
  }
  if (p.narrow > 1)
    return p.k > 1 || p.narrow <= p.t.register_side || p.matrix.columns.size < p.t.streamed_row;
  const int larger = larger_operand(p.plan);
  const Axis row = p.plan.side(larger).innermost();
  if (row.stride[larger] == 1) return p.k > 1 && row.size < p.t.streamed_row;
  return p.wide > 1 && p.plan.k.rank() > 1;
}

// The rows of the result that the direct kernel goes through in one loop.
int64_t rows_in_a_run(const Product& p) {
  const int64_t rows = p.matrix.rows.size, each = rows * p.matrix.columns.size;
  for (const Axes* axes : {&p.plan.batch, &p.plan.m, &p.plan.n})
    for (const Axis& axis : *axes)
      if (axis.stride[kOut] == each) return rows * axis.size;
  return rows;
}

// The direct kernel makes one row at a time, while the packed one gathers rows from several
// matrices.
bool wastes_direct_rows(const Product& p) {
  const auto& [rows, columns, across] = p.matrix;
  const int64_t run = rows_in_a_run(p);
  const bool has_short_loops = run < p.t.direct_run && run * columns.size < p.outputs;
  const bool reloads_matrices = rows.size == 1 && p.narrow > 1;
  const bool wastes_lanes = p.plan.m.rank() > 1 && p.plan.n.rank() > 1 && p.k > 2 * columns.size;
  return has_short_loops || reloads_matrices || wastes_lanes;
}

bool suits_direct(const Product& p) {
  const auto& [rows, columns, across] = p.matrix;
  if (columns.size == 1 || columns.size > kWidestDirect || p.plan.k.rank() > 1 ||
      p.k > std::min<int64_t>(p.t.direct_depth, kDeepestDirect) ||
      !is_real_float_of_any_size(p.plan.dtype))
    return false;
  if (rows.size == 1 && p.k == 1) return false;  // scaled rows have kernels of their own
  if (makes_tiles(p) && wastes_direct_rows(p)) return false;
  // 16-bit operands are widened first, which must serve several results.
  if (is_16_bit_float(p.plan.dtype))
    return rows.size > 1 && rows.size * columns.size >= 2 * kFullLanes;
  // A matrix that is strided both ways is gathered, which many rows must pay for.
  return columns.stride[across] == 1 || p.plan.k.innermost().stride[across] == 1 ||
         rows.size >= kFullLanes;
}

bool map_can_run(const Plan& plan) {
  const int rank = plan.batch.rank() + plan.m.rank() + plan.n.rank() + plan.k.rank();
  return plan.alpha == 1 && is_real_float_of_any_size(plan.dtype) && rank <= Axes::kCapacity;
}

// Rows too long for the registers and too short to stream, each scaled by a number.
bool scales_middling_rows(const Product& p) {
  const int64_t row = p.matrix.columns.size;
  return p.k == 1 && p.outputs >= p.t.scaled_rows_size && row > p.t.register_side &&
         row < 2 * kFullLanes && map_can_run(p.plan);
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

bool sums_contiguous_rows(const Plan& plan) {
  return plan.k.rank() == 1 && plan.k[0].stride[kX] == 1 && plan.k[0].stride[kY] == 1;
}

// Real rows, with enough results to fill vectors.
bool is_batch_of_short_dots(const Product& p) {
  return p.k >= p.t.shortest_dot && p.k < p.t.long_sum && p.narrow == 1 &&
         !is_complex(p.plan.dtype) && sums_contiguous_rows(p.plan) && p.outputs >= kFullLanes;
}

// Each of a few long rows times each of some others. Tiles would transpose one operand, and then
// leave most of their lanes empty.
bool crosses_few_rows(const Product& p) {
  return is_real_float(p.plan.dtype) && sums_contiguous_rows(p.plan) && p.narrow > 1 &&
         p.k >= kFullLanes * p.narrow && p.m * p.n / (p.m + p.n) < p.t.transposed_uses;
}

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

// A long sum that the small_weights kernel can take, and read from end to end.
bool is_long_sum_for_small_weights(const Product& p) {
  const Plan& plan = p.plan;
  const int larger = larger_operand(plan);
  return p.k >= p.t.long_sum && p.wide > 1 && p.wide <= kLargestSmallWeight && plan.m.rank() < 2 &&
         plan.n.rank() < 2 && finest_stride(plan.batch, larger) > plan.k.reach(larger) &&
         sums_small_weights(plan, p.t.hardware);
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
         (!is_complex(plan.dtype) || along[kY]);
}

// The same with one term, and with enough rows for threads to take whole ones.
bool scales_rows(const Plan& plan, const Hardware& cpu) {
  return plan.k.rank() == 0 && combines_rows(plan, cpu) &&
         plan.batch.count() >= 4 * plan.threads * plan.batch[plan.lane].size;
}

// ---- Substitutes for the reduce kernel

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
         !is_complex(plan.dtype) && cpu.vector_bytes;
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
    {"middling rows", scales_middling_rows, as_posed<Kernel::map>},
    {"elementwise", multiplies_elements, as_posed<Kernel::map>},
    {"short dots", is_batch_of_short_dots, as_dot_products},
    {"tiny", is_tiny, as_tiny_matrices},
    {"blas", suits_blas, as_blas_calls},
    {"small weights", is_long_sum_for_small_weights, as_shared_sums},
    {"few rows", crosses_few_rows, as_dot_products},
    {"tiles", makes_tiles, as_packed},
    {"shallow", is_shallow, as_stream},
    {"short or strided sums", has_short_or_strided_sums, as_stream},
    {"anything else", is_anything, as_dots_or_shared_sums},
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
