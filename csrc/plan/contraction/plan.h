// The contraction: out[batch, m, n] = alpha * (sum over k of x[batch, m, k] * y[batch, k, n]),
// where each of batch, m, n and k stands for any number of strided axes.
//
// This is all that the kernels know of planning. planner.h makes the plans.
#pragma once

#include <string>

#include "core/axes.h"
#include "core/dtype.h"
#include "plan/box/grid.h"
#include "plan/never.h"

namespace paddle_ops::contraction {

enum Operand { kX, kY, kOut };
using Axis = AxisOf<3>;
using Axes = AxesOf<3, 10>;
using Offsets = Axes::Offsets;

// An axis this long fills the lanes of any CPU's vector.
constexpr int64_t kFullLanes = 16;

// A product of matrices with no longer sides has the same bits in any batch.
constexpr int64_t kLargestRepeatable = 8;

struct Problem {
  DType dtype;
  double alpha = 1;
  bool conjugate[2] = {false, false};
  bool is_aligned[2] = {true, true};  // x and y start at multiples of 16 bytes
  bool is_of_matrices = true;         // a small product must then have the same bits in any batch
  bool allows_tf32 = false;           // the caller lets cuBLAS round its float32 operands
  int threads = 1;  // of the CPU. They may change the kernel, but never the result.
  Axes batch, m, n, k;

  // Gives the result's next axis, or a summed one, the role that its strides imply. A broadcast
  // batch axis thus becomes an M or N axis. False if the problem has more axes than a plan holds.
  bool add(const Axis& axis);

  // The axes along which only this operand and the result move.
  Axes& side(int operand) { return operand == kX ? m : n; }
  const Axes& side(int operand) const { return operand == kX ? m : n; }

  // Exchanging complex operands changes how their product rounds.
  bool may_swap_operands() const {
    return !is_complex(dtype) || !is_of_matrices || k.count() > kLargestRepeatable;
  }

  int64_t outputs() const { return batch.count() * m.count() * n.count(); }
  int64_t reach(int operand) const {
    return batch.reach(operand) + m.reach(operand) + n.reach(operand) + k.reach(operand);
  }
};

// BLAS would then not read the operands, and so lose a NaN among them.
inline bool scales_by_zero(DType dtype, double alpha) {
  return is_double(dtype) ? alpha == 0 : static_cast<float>(alpha) == 0;
}

// Every kernel, under what it may assume of a plan's axes. Its row in cpu_table.cpp or
// cuda_table.cpp says what else holds.
enum class Kernel {
  // Any axes.
  packed,
  boxes,    // GPU
  widened,  // GPU
  map,      // CPU: the broadcast map multiplies and sums

  // m, n and k have at most one axis each. The result is a dense batch of m by n matrices, or of
  // their transposes.
  direct,  // CPU

  // m and n have at most one short axis each. Neighbouring lanes or threads take neighbouring steps
  // of batch[lane], and each computes whole sums.
  tiny,
  short_rows,     // CPU
  columns,        // CPU
  scaled_rows,    // CPU
  combined_rows,  // CPU

  // m and n have at most one short axis each. The lanes or threads share each sum.
  reduce,
  small_weights,      // CPU
  dots,               // CPU
  short_dots,         // CPU
  copied_dots,        // CPU
  copied_short_dots,  // CPU

  // m, n and k have at most one axis each. One call covers batch[lane], if lane >= 0.
  blas
};

const char* name_of(Kernel kernel);

// The sizes that some kernels are compiled for, whatever the thresholds say.
constexpr int kDeepestDirect = 8, kWidestDirect = 128;
constexpr int kLongestShortRow = 4, kLargestSmallWeight = 4;

struct Tiling;

// A problem, with its axes arranged for the kernel that will run.
struct Plan : Problem {
  Kernel kernel;
  const char* row;    // the name of the row that arranged it, in its back end's table
  Kernel row_kernel;  // that row's own kernel; another is a substitute
  int lane = -1;
  // Split-K: the sum is cut into `parts` of `part_length` terms, which are added in order
  // afterwards. The cut depends on the shapes alone, and not on the number of threads.
  int64_t parts = 1, part_length;
  bool fits_cache;         // the operands and the result together
  bool bypasses_cache;     // the result is too large to stay in it
  bool has_short_indices;  // 32 bits hold every offset, and twice the number of outputs
  bool is_specialised;     // GPU: it pays to compile a kernel for these sizes and this layout
  int64_t busy_threads;    // that fill the GPU
  // BLAS only: x or y is first copied, in the order of these axes, from stride[0] to a dense
  // stride[1].
  Axes repack[2];
  // The boxes kernel only. If it exchanges the operands, the other two have y first.
  bool exchanges_operands = false;
  Boxed boxed;
  const Tiling* tiling = nullptr;
};

#ifndef __CUDACC_RTC__
// The kernel's name and the sizes, as `explain` prints them.
std::string describe(const Plan& plan);
#endif

struct Job {
  Plan plan;
  const void* x;
  const void* y;
  void* out;
};

// The same job, with the roles of x and y exchanged.
inline Job swap_operands(Job job) {
  Plan& plan = job.plan;
  std::swap(job.x, job.y);
  std::swap(plan.conjugate[kX], plan.conjugate[kY]);
  std::swap(plan.is_aligned[kX], plan.is_aligned[kY]);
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
