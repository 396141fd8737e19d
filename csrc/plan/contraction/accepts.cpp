#include "plan/contraction/accepts.h"

namespace paddle_ops::contraction {
namespace {

// Adding up the lanes of a shared sum takes time, for each of its results.
bool is_short_sum(const Product& p) {
  const Offsets along = p.plan.k.innermost().stride;
  const bool dots = p.narrow == 1 && std::max(along[kX], along[kY]) == 1;
  const int64_t sums = p.narrow == 1 ? p.outputs : p.plan.batch.count();
  return p.k < (dots || sums < kFullLanes ? p.t.long_sum : p.t.long_strided_sum);
}

// Whether an operand's elements lie closer together along k than along the axes that the tiny
// kernel would spread over its lanes. Axes that fit the registers count for neither.
bool sum_is_nearest_in(int operand, const Product& p) {
  const auto finest_long_stride = [&](const Axes& axes) {
    int64_t finest = kNever;
    for (const Axis& axis : axes)
      if (axis.size > p.t.register_side && axis.stride[operand])
        finest = std::min(finest, axis.stride[operand]);
    return finest;
  };
  const int64_t across =
      std::min(finest_long_stride(p.plan.batch), finest_long_stride(p.plan.side(operand)));
  const int64_t along = finest_long_stride(p.plan.k);
  return (along == kNever ? p.plan.k[0].stride[operand] : along) <= across;
}

// The same for the larger operand, or for both of a batch of dot products.
bool sum_is_nearest(const Product& p) {
  const int larger = larger_operand(p.plan);
  return sum_is_nearest_in(larger, p) && (p.wide > 1 || sum_is_nearest_in(1 - larger, p));
}

}  // namespace

bool is_tiny(const Product& p) {
  return std::max(p.wide, p.k) <= p.t.tiny_side &&
         p.m * p.n * info(p.plan.dtype).bytes <= p.t.tiny_bytes;
}

bool is_shallow(const Product& p) {
  return p.k <= p.t.streamed_depth ||
         (p.k <= p.t.streamed_narrow_depth &&
          (p.narrow <= p.t.register_side || p.matrix.columns.size < p.t.register_side));
}

bool reuses_operands(const Product& p) {
  // A side that is too long for the registers, and too short to stream, leaves no better kernel.
  const int64_t side = p.longest_inner_side();
  const bool is_awkward = side > p.t.register_side && side < kWidestDirect && p.k >= p.t.long_sum;
  return p.wide > p.t.register_side && p.narrow > (is_awkward ? 1 : p.t.thin_side);
}

bool has_short_or_strided_sums(const Product& p) { return is_short_sum(p) || !sum_is_nearest(p); }

}  // namespace paddle_ops::contraction
