// The contraction: out[batch, m, n] = alpha * (sum over k of x[batch, m, k] * y[batch, k, n]),
// where each of batch, m, n and k stands for any number of strided axes.
#pragma once

#include <string>

#include "core/axes.h"
#include "core/dtype.h"
#include "plan/never.h"

namespace paddle_ops::contraction {

struct Thresholds;

enum Operand { kX, kY, kOut };
using Axis = AxisOf<3>;
using Axes = AxesOf<3, 10>;
using Offsets = Axes::Offsets;

// Lanes run along an axis at least this long, if there is one.
constexpr int64_t kFullLanes = 16;

struct Problem {
  DType dtype;
  double alpha = 1;
  bool conjugate[2] = {false, false};
  bool is_of_matrices = true;  // then a small product has the same bits in a batch of any size
  bool allows_tf32 = false;    // the caller lets the vendor round its float32 operands
  Axes batch, m, n, k;

  // Gives the result's next axis, or a summed one, the role that its strides imply. A broadcast
  // batch axis thus becomes an M or N axis. False if the problem has more axes than a plan holds.
  bool add(const Axis& axis);

  int64_t outputs() const { return batch.count() * m.count() * n.count(); }
  int64_t reach(int operand) const {
    return batch.reach(operand) + m.reach(operand) + n.reach(operand) + k.reach(operand);
  }
};

// BLAS would then not read the operands, and so lose a NaN among them.
inline bool scales_by_zero(DType dtype, double alpha) {
  const bool is_double = dtype == DType::float64 || dtype == DType::complex128;
  return is_double ? alpha == 0 : static_cast<float>(alpha) == 0;
}

enum class Kernel {
  direct,
  tiny,
  skinny,
  reduce,
  staged,
  held,
  batched,
  tall,
  widened,
  packed,
  vendor,
  map
};

// What those kernels can hold, whatever the limits say.
constexpr int kDeepestDirect = 16, kWidestDirect = 128, kLargestStaged = 96, kLargestBatched = 31;
constexpr int kNarrowestTall = 17, kWidestTall = 56, kDeepestHeld = 128;

// A problem arranged for one kernel.
//   direct (CPU); staged, batched and tall (GPU): m, n and k have at most one axis each, and the
//     result is a dense batch of m by n matrices, or of their transposes. Batched has one batch
//     axis and dense operands; tall has none, and a dense long operand. Packed can stand in for
//     them all.
//   held (GPU): no batch axis, and one axis each in k and the result's rows. K and the innermost
//     axis of its columns are multiples of 8. Packed can stand in.
//   tiny, skinny: m and n have at most one short axis each. Neighbouring lanes or threads take
//     neighbouring steps of batch[lane]; skinny means that one operand stays put along it.
//   reduce: m and n as above, but the lanes share out k.
//   widened (GPU): any axes, floats of 32 bits or more, short indices. Packed can stand in.
//   packed: any axes.
//   vendor: m, n and k have at most one axis each. One call covers batch[lane], if lane >= 0.
//   map: no operand is reused enough to hold, so the broadcast map multiplies and sums.
struct Plan : Problem {
  Kernel kernel;
  int lane = -1;
  // The sum is cut into `parts` of `part_length` terms, which are added in order afterwards. The
  // cut depends on the shapes alone, so results do not depend on the number of threads.
  int64_t parts = 1, part_length;
  bool fits_cache;         // the operands and the result together
  bool bypasses_cache;     // the result is too large to stay in it
  bool has_short_indices;  // 32 bits hold every offset, and twice the number of outputs
  int64_t busy_threads;    // as in Limits
  // Vendor only: x or y is first copied, in the order of these axes, from stride[0] to a dense
  // stride[1].
  Axes repack[2];
};

// The problem must have no empty axis, and its result must be dense.
Plan plan(const Problem& problem, const Thresholds& limits);

std::string describe(const Plan& plan);

// Whether our plan is faster than ATen's product, which may have to expand an operand first.
bool beats_aten(const Problem& problem, bool aten_expands, const Thresholds& limits);

struct Job {
  Plan plan;
  const void* x;
  const void* y;
  void* out;
};

// The same job, with the parts of x and y exchanged.
inline Job swap_operands(Job job) {
  Plan& plan = job.plan;
  std::swap(job.x, job.y);
  std::swap(plan.conjugate[kX], plan.conjugate[kY]);
  std::swap(plan.m, plan.n);
  for (Axes* axes : {&plan.batch, &plan.m, &plan.n, &plan.k})
    for (Axis& axis : *axes) std::swap(axis.stride[kX], axis.stride[kY]);
  return job;
}

// The same job, or its exchange, whichever has the result's contiguous axis in n.
inline Job with_n_innermost(const Job& job) {
  return job.plan.n.innermost().stride[kOut] == 1 ? job : swap_operands(job);
}

// The finest stride at which an operand moves along any of the axes; kNever if it does not move.
inline int64_t finest_stride(const Axes& axes, int operand) {
  int64_t finest = kNever;
  for (const Axis& axis : axes)
    if (axis.stride[operand]) finest = std::min(finest, axis.stride[operand]);
  return finest;
}

// Whether y lies as `prepack` leaves it: in dense panels of kPanelBytes by K, which hold whole
// tiles of every instruction set, and so are read in place.
constexpr int64_t kPanelBytes = 256;
inline bool holds_panels(const Problem& p) {
  const Axis row = p.n.innermost();
  return is_real_float(p.dtype) && p.n.rank() == 2 && p.k.rank() == 1 &&
         row.size * info(p.dtype).bytes == kPanelBytes && row.stride[kY] == 1 &&
         row.stride[kOut] == 1 && p.k[0].stride[kY] == row.size &&
         p.n[0].stride[kOut] == row.size && p.batch.rank() == 0;
}

// The number of distinct steps that an operand takes along the axes.
inline int64_t steps(const Axes& axes, int operand) {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.stride[operand] ? axis.size : 1;
  return product;
}

}  // namespace paddle_ops::contraction
