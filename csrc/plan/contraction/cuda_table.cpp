// Which kernel a contraction gets on a GPU. The table is at the end.
#include "plan/contraction/accepts.h"
#include "plan/contraction/arrange.h"
#include "plan/contraction/blas.h"
#include "plan/contraction/boxes.h"
#include "plan/contraction/table.h"

namespace paddle_ops::contraction {
namespace {

// Where cuBLAS uses tensor cores that the boxes kernel lacks, or feeds them better.
bool blas_leads_boxes(const Product& p) {
  const auto is_large_and_round = [&](int64_t side) {
    return side >= p.t.boxes_blas_side && side % 8 == 0;
  };
  const bool is_fast = is_16_bit_float(p.plan.dtype)
                           ? p.matrix.rows.size >= p.t.boxes_blas_side &&
                                 is_large_and_round(p.matrix.columns.size) &&
                                 is_large_and_round(p.k)
                           : p.plan.allows_tf32 && p.narrow > 1;
  return p.plan.is_specialised && is_fast && suits_blas(p);
}

bool suits_boxes(const Product& p) {
  const DType dtype = p.plan.dtype;
  const int64_t side = std::min(p.narrow, p.k);
  if (!p.plan.is_specialised || is_integer(dtype)) return false;
  if (is_16_bit_float(dtype)) return side < p.t.boxes_side_16_bits;
  return (is_real_float(dtype) ? side : 2 * side) < p.t.boxes_side &&
         (p.wide > 1 || p.k < p.t.boxes_dot);
}

// Long sums for small matrices, as in the gradient of a transform that many points share.
bool sums_over_points(const Product& p) {
  constexpr int64_t kMostCoordinates = 4;
  return p.narrow > 1 && std::max(p.narrow, p.longest_inner_side()) <= kMostCoordinates &&
         !has_short_or_strided_sums(p);
}

// Where cuBLAS beats the widened kernel, which it also does in TF32, and at a small result.
bool blas_leads_widened(const Product& p) {
  const bool is_faster = is_double(p.plan.dtype) ? p.k >= p.t.widened_blas_depth
                                                 : p.plan.allows_tf32 || std::min(p.narrow, p.k) >=
                                                                             p.t.widened_blas_side;
  return suits_blas(p) && (is_faster || packed_task_count(p.plan, p.t) < p.t.widened_blocks);
}

// It is compiled for sm_90 alone: other GPUs' float64 tensor cores are slow, or not measured.
// It does not add its terms in order.
bool suits_widened(const Product& p) {
  if (p.t.hardware.compute_capability != 90 || p.plan.dtype < DType::float32 ||
      !p.plan.has_short_indices || p.k <= kLargestRepeatable)
    return false;
  if (p.plan.dtype != DType::float32) return p.narrow > 1 && p.wide >= p.t.widened_side_8_bytes;
  return p.narrow >= p.t.widened_side;
}

// The kind of product, the test for it, and how it is computed.
constexpr std::initializer_list<Row> kCudaRows = {
    {"blas before boxes", blas_leads_boxes, as_blas_calls},
    {"boxes", suits_boxes, as_boxes},
    {"tiny", is_tiny, as_tiny_matrices},
    {"shallow", is_shallow, as_stream},
    {"sums over points", sums_over_points, as_shared_sums},
    {"blas before widened", blas_leads_widened, as_blas_calls},
    {"widened", suits_widened, as_widened},
    {"blas", suits_blas, as_blas_calls},
    {"reused operands", reuses_operands, as_packed},
    {"short or strided sums", has_short_or_strided_sums, as_stream},
    {"anything else", is_anything, as_dots_or_shared_sums},
};

}  // namespace

const Table kCudaTable{kCudaRows, {}};

}  // namespace paddle_ops::contraction
