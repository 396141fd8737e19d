// Which kernel a contraction gets on a GPU. The table is at the end.
#include "plan/contraction/accepts.h"
#include "plan/contraction/arrange.h"
#include "plan/contraction/blas.h"
#include "plan/contraction/boxes.h"
#include "plan/contraction/table.h"

namespace paddle_ops::contraction {
namespace {

// ---- Rows

bool suits_boxes(const Product& p) {
  return p.plan.is_specialised && !is_integer(p.plan.dtype) &&
         std::min(p.narrow, p.k) < p.t.boxes_side;
}

// The staged and held kernels use an mma instruction that first came with sm_80.
bool has_16_bit_tensor_cores(const Product& p) {
  return is_16_bit_float(p.plan.dtype) && p.plan.has_short_indices &&
         p.t.hardware.compute_capability >= 80;
}

// Of the result's innermost matrix and the sum.
int64_t shortest_side(const Product& p) {
  return std::min({p.matrix.rows.size, p.matrix.columns.size, p.k});
}
int64_t longest_side(const Product& p) {
  return std::max({p.matrix.rows.size, p.matrix.columns.size, p.k});
}

bool suits_staged(const Product& p) {
  return has_16_bit_tensor_cores(p) && p.plan.k.rank() == 1 &&
         shortest_side(p) >= p.t.staged_smallest_side &&
         longest_side(p) <= std::min<int64_t>(p.t.staged_side, kLargestStaged);
}

bool is_large_for_staged(const Product& p) {
  return suits_staged(p) && shortest_side(p) >= p.t.staged_blas_side;
}

// One long operand times many narrow matrices. Beyond 32 columns, cuBLAS's batches are as fast.
bool suits_held(const Product& p) {
  if (!has_16_bit_tensor_cores(p) || p.plan.k.rank() != 1) return false;
  const auto& [rows, columns, across] = p.matrix;
  const int64_t matrices = (across == kY ? p.n : p.m) / columns.size;
  return rows.size >= p.t.shortest_held && matrices >= 8 &&
         matrices * rows.size * columns.size == p.outputs && columns.size <= 32 &&
         columns.size % 8 == 0 && p.k % 8 == 0 && p.k <= kDeepestHeld &&
         p.plan.k[0].stride[1 - across] == 1 && rows.stride[1 - across] % 8 == 0;
}

// Whether an operand's matrices follow each other without a gap, by rows or by columns.
bool is_dense_batch(const Plan& plan, int operand) {
  const Axis side = plan.side(operand)[0], k = plan.k[0];
  const int64_t across = side.stride[operand], along = k.stride[operand];
  return plan.batch[0].stride[operand] == side.size * k.size &&
         ((along == 1 && across == k.size) || (across == 1 && along == side.size));
}

bool suits_batched(const Product& p) {
  constexpr int64_t kSmallestSide = 5;  // the tiny kernel reads smaller matrices through L1
  const Plan& plan = p.plan;
  return plan.batch.rank() == 1 && plan.batch[0].size >= p.t.shortest_batched &&
         is_real_float(plan.dtype) && plan.has_short_indices && plan.m.rank() == 1 &&
         plan.n.rank() == 1 && plan.k.rank() == 1 && shortest_side(p) >= kSmallestSide &&
         longest_side(p) <= kLargestBatched && is_dense_batch(plan, kX) && is_dense_batch(plan, kY);
}

// Many dense rows times one matrix. Rows of a multiple of 8 would collide in the banks of shared
// memory, and suit the other kernels.
bool suits_tall(const Product& p) {
  const auto& [rows, columns, across] = p.matrix;
  const auto fits = [](int64_t n) { return n >= kNarrowestTall && n <= kWidestTall && n % 8; };
  return rows.size >= p.t.shortest_tall && p.plan.dtype == DType::float32 &&
         p.plan.has_short_indices && rows.size * columns.size == p.outputs &&
         p.plan.k.rank() == 1 && fits(p.k) && fits(columns.size) &&
         p.plan.k[0].stride[1 - across] == 1 && rows.stride[1 - across] == p.k;
}

// Where cuBLAS beats the widened kernel, which it also does in TF32, and at a small result.
bool blas_leads(const Product& p) {
  const bool is_double = p.plan.dtype == DType::float64 || p.plan.dtype == DType::complex128;
  const bool is_faster =
      is_double ? p.k >= p.t.widened_blas_depth
                : p.plan.allows_tf32 || std::min(p.narrow, p.k) >= p.t.widened_blas_side;
  return suits_blas(p) && (is_faster || packed_task_count(p.plan, p.t) < p.t.widened_blocks);
}

// It is compiled for sm_90 alone: other GPUs' float64 tensor cores are slow, or not measured.
bool suits_widened(const Product& p) {
  if (p.t.hardware.compute_capability != 90 || p.plan.dtype < DType::float32 ||
      !p.plan.has_short_indices)
    return false;
  if (p.plan.dtype != DType::float32) return p.narrow > 1 && p.wide >= p.t.widened_side_8_bytes;
  return p.narrow >= p.t.widened_side && (p.k >= p.t.widened_depth || p.matrix.columns.size % 4);
}

// ---- Substitutes

// The operand that does not move along the result's contiguous rows. Kernels call it x.
int operand_of_rows(const Plan& plan) { return plan.n.innermost().stride[kOut] == 1 ? kX : kY; }

// Dense runs of float32 points in three dimensions, each run with its own matrix. A thread reads
// four points, which must start on 16 bytes.
bool transforms_points(const Plan& plan, const Hardware&) {
  if (plan.dtype != DType::float32 || !plan.has_short_indices || plan.k.rank() != 1 ||
      plan.k[0].size != kPointSide)
    return false;
  const int points = operand_of_rows(plan), matrices = 1 - points;
  const Axis &run = plan.batch[plan.batch.rank() - 1], &lane = plan.batch[plan.lane];
  const auto keeps_alignment = [&](const Axis& axis) { return axis.stride[points] % 4 == 0; };
  return !(lane.stride[kX] && lane.stride[kY]) && plan.side(points).rank() == 0 &&
         plan.side(matrices).innermost().size == kPointSide && plan.k[0].stride[points] == 1 &&
         run.stride[points] == kPointSide && run.stride[matrices] == 0 &&
         run.stride[kOut] == kPointSide && run.size % kPointsInThread == 0 &&
         plan.is_aligned[points] && std::all_of(plan.batch.begin(), &run, keeps_alignment);
}

// The batched and tall kernels copy 16 bytes at a time into shared memory.
bool is_misaligned(const Plan& plan, const Hardware&) {
  return !plan.is_aligned[kX] || !plan.is_aligned[kY];
}

bool rows_cannot_be_staged(const Plan& plan, const Hardware& gpu) {
  const int rows = operand_of_rows(plan);
  return !plan.is_aligned[rows] ||
         tall_shared_bytes(plan.k[0].size, plan.side(1 - rows)[0].size) > gpu.shared_bytes;
}

// ---- The table

// The kind of product, the test for it, and how it is computed.
constexpr std::initializer_list<Row> kCudaRows = {
    {"boxes", suits_boxes, as_boxes},
    {"blas before staged", is_large_for_staged, as_blas_calls},
    {"staged", suits_staged, as_matrices<Kernel::staged>},
    {"held", suits_held, as_posed<Kernel::held>},
    {"batched", suits_batched, as_matrices<Kernel::batched>},
    {"tall", suits_tall, as_matrices<Kernel::tall>},
    {"tiny", is_tiny, as_tiny_matrices},
    {"shallow", is_shallow, as_stream},
    {"sums over points", sums_over_points, as_shared_sums},
    {"blas before widened", blas_leads, as_blas_calls},
    {"widened", suits_widened, as_widened},
    {"blas", suits_blas, as_blas_calls},
    {"reused operands", reuses_operands, as_packed},
    {"short or strided sums", has_short_or_strided_sums, as_stream},
    {"anything else", is_anything, as_dots_or_shared_sums},
};

// A kernel, the one that it replaces, and when.
constexpr std::initializer_list<Substitute> kCudaSubstitutes = {
    {Kernel::points, Kernel::tiny, transforms_points},
    {Kernel::packed, Kernel::batched, is_misaligned},
    {Kernel::packed, Kernel::tall, rows_cannot_be_staged},
};

}  // namespace

const Table kCudaTable{kCudaRows, kCudaSubstitutes};

}  // namespace paddle_ops::contraction
