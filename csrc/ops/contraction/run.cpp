// From tensors to a planned contraction, and on to our kernels or ATen's.
#include <ATen/Context.h>
#include <ATen/OpMathType.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/mm.h>

#include "math/map/elementwise.h"
#include "ops/checks.h"
#include "ops/contraction/axes.h"
#include "ops/explain.h"
#include "ops/kernels.h"
#include "ops/thresholds.h"
#include "plan/contraction/plan.h"
#include "plan/map/planner.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using namespace contraction;
using AxisList = c10::SmallVector<Axis, 8>;

// Every axis longer than 1, with a stride of 0 in each tensor that does not have it.
AxisList list_axes(const char* op, const Equation& equation, const Tensor& x, const Tensor& y,
                   at::IntArrayRef shape) {
  Shape<int64_t> dense{1}, lengths;
  dense.resize(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) dense[d - 1] = uint64_t(dense[d]) * shape[d];
  const at::IntArrayRef sizes[] = {x.sizes(), y.sizes(), shape},
                        strides[] = {x.strides(), y.strides(), dense};
  AxisList axes;
  for_each_axis(equation, {x.dim(), y.dim(), int64_t(shape.size())}, [&](const Dims& dims) {
    Axis axis{1, {}};
    for (int t = 0; t < 3; ++t) {
      if (dims[t] < 0 || sizes[t][dims[t]] == 1) continue;
      axis.size = sizes[t][dims[t]], axis.stride[t] = strides[t][dims[t]];
    }
    if (axis.size != 1) axes.push_back(axis), lengths.push_back(axis.size);
  });
  count_steps(op, lengths);
  return axes;
}

// False if there are more axes than a plan holds.
bool pose(Problem& problem, const AxisList& axes, const Tensor& x, const Tensor& y, double alpha) {
  problem.dtype = *kernel_dtype(x.scalar_type());
  problem.alpha = x.is_neg() == y.is_neg() ? alpha : -alpha;
  problem.conjugate[kX] = x.is_conj(), problem.conjugate[kY] = y.is_conj();
  problem.allows_tf32 =
      c10::toRealValueType(x.scalar_type()) == at::kFloat &&
      at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
          at::Float32Precision::TF32;
  return std::all_of(axes.begin(), axes.end(), [&](const Axis& axis) { return problem.add(axis); });
}

Tensor view_along(const Tensor& tensor, c10::ArrayRef<Axis> axes, int which, int64_t offset = 0) {
  Shape<int64_t> sizes, strides;
  for (const Axis& axis : axes) sizes.push_back(axis.size), strides.push_back(axis.stride[which]);
  if (offset == 0 && tensor.sizes().equals(sizes) && tensor.strides().equals(strides))
    return tensor;
  return tensor.as_strided(sizes, strides, tensor.storage_offset() + offset);
}

// The same, with size 1 where the tensor only repeats itself.
Tensor compact_view(const Tensor& tensor, AxisList axes, int which) {
  for (Axis& axis : axes)
    if (axis.stride[which] == 0) axis.size = 1;
  return view_along(tensor, axes, which);
}

// ---- The vendor class

// A matrix whose axes of size 1 have the strides that BLAS expects.
Tensor blas_view(const Tensor& tensor, int which, const Axis* batch, Axis rows, Axis columns,
                 int64_t offset) {
  if (columns.size == 1) columns.stride[which] = rows.stride[which] == 1 ? rows.size : 1;
  if (rows.size == 1) rows.stride[which] = columns.stride[which] == 1 ? columns.size : 1;
  if (batch) return view_along(tensor, {*batch, rows, columns}, which, offset);
  return view_along(tensor, {rows, columns}, which, offset);
}

// ATen's strided copy moves one element at a time, so contiguous runs are shown to it as 16-byte
// elements where they can be: on a GPU that is several times faster.
Tensor widest_view(const Tensor& tensor) {
  const int64_t group = 16 / tensor.element_size();
  const auto whole = [group](int64_t count) { return count % group == 0; };
  const bool fits = !tensor.is_conj() && tensor.stride(-1) == 1 && whole(tensor.size(-1)) &&
                    whole(tensor.storage_offset()) &&
                    std::all_of(tensor.strides().begin(), tensor.strides().end() - 1, whole) &&
                    reinterpret_cast<uintptr_t>(tensor.const_data_ptr()) % 16 == 0;
  return fits ? tensor.view(at::kComplexDouble) : tensor;
}

Tensor vendor_operand(const Tensor& tensor, const Axes& repack) {
  if (repack.rank() == 0) return tensor;
  // With an axis more, ATen does not take its one-threaded path for transposing a matrix.
  const Tensor source = view_along(tensor, {repack.begin(), repack.end()}, 0).unsqueeze(0);
  return widest_view(source).clone(at::MemoryFormat::Contiguous).view(tensor.scalar_type());
}

void run_vendor(const Plan& plan, const Tensor& x, const Tensor& y, const Tensor& out) {
  // The plan's alpha has the sign of a negative view already.
  const auto plain = [](const Tensor& t) { return t.is_neg() ? t._neg_view() : t; };
  const Tensor a = vendor_operand(plain(x), plan.repack[kX]),
               b = vendor_operand(plain(y), plan.repack[kY]);
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k.innermost();
  const Axis* batch = plan.lane < 0 ? nullptr : &plan.batch[plan.lane];
  Axes loops = plan.batch;
  if (batch) loops.remove(plan.lane);
  Cursor cursor(loops, 0);
  for (int64_t call = 0; call < loops.count(); ++call, cursor.advance()) {
    const Tensor left = blas_view(a, kX, batch, m, k, cursor.offset(kX));
    const Tensor right = blas_view(b, kY, batch, k, n, cursor.offset(kY));
    Tensor result = blas_view(out, kOut, batch, m, n, cursor.offset(kOut));
    if (plan.alpha == 1) {
      batch ? at::bmm_out(result, left, right) : at::mm_out(result, left, right);
    } else {
      batch ? result.baddbmm_(left, right, 0, plan.alpha)
            : result.addmm_(left, right, 0, plan.alpha);
    }
  }
}

// ---- The map class

// Only gradient functors can be summed, so a sum is taken as the first gradient of a product.
void run_map(const Job& product, const map::Kernels& kernels, c10::Device device) {
  const Plan& plan = product.plan;
  const bool sums = plan.k.rank();
  const int y_slot = sums ? 2 : 1, larger = plan.m.rank() ? kX : kY;
  // The map needs the result's axes in its own order. A summed one goes where its operand has it.
  AxisList ordered;
  for (const Axes* role : {&plan.batch, &plan.m, &plan.n})
    ordered.append(role->begin(), role->end());
  std::sort(ordered.begin(), ordered.end(),
            [](const Axis& a, const Axis& b) { return a.stride[kOut] > b.stride[kOut]; });
  for (const Axis& summed : plan.k) {
    const auto is_inside = [&](const Axis& axis) {
      return axis.stride[larger] && axis.stride[larger] < summed.stride[larger];
    };
    ordered.insert(std::find_if(ordered.begin(), ordered.end(), is_inside), summed);
  }
  map::Axes axes;
  for (const Axis& axis : ordered) {
    map::Axis merged{axis.size, {axis.stride[kX]}};
    merged.stride[y_slot] = axis.stride[kY], merged.stride[map::kOutput] = axis.stride[kOut];
    axes.append(merged);
  }
  map::Job job{};
  job.plan =
      map::plan(plan.dtype, axes, y_slot + 1, sums ? map::kOutput : -1, thresholds_for(device).map);
  job.inputs[0] = product.x, job.inputs[y_slot] = product.y, job.outputs[0] = product.out;
  kernels.run(elementwise::place_of<elementwise::Multiply>(), /*gradient=*/sums, job,
              TorchRuntime(device));
}

// ---- Problems that are first rewritten

// Copies the operands into plain batches of matrices, which expands no batch axis. This serves
// devices without our kernels, and problems with more axes than a plan holds.
void run_flattened(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                   const Tensor& out, double alpha) {
  AxisList batch, m, n, k;
  for (const Axis& axis : axes) {
    const bool in_x = axis.stride[kX], in_y = axis.stride[kY];
    (axis.stride[kOut] == 0 ? k : in_x == in_y ? batch : in_x ? m : n).push_back(axis);
  }
  const auto view = [&](const Tensor& tensor, int which, const AxisList& rows,
                        const AxisList& columns) {
    AxisList all = batch;
    all.append(rows), all.append(columns);
    return view_along(tensor, all, which);
  };
  const auto count = [](const AxisList& role) {
    int64_t product = 1;
    for (const Axis& axis : role) product *= axis.size;
    return product;
  };
  const Tensor a = view(x, kX, m, k).reshape({count(batch), count(m), count(k)});
  const Tensor b = view(y, kY, k, n).reshape({count(batch), count(k), count(n)});
  Tensor product = new_result({a.size(0), a.size(1), b.size(2)}, out.scalar_type(), out);
  if (contraction_family.on(out.device(), *kernel_dtype(out.scalar_type()))) {
    product = compute_contraction(op, a, b, {"mk", "kn", "mn"}, product.sizes(), out.scalar_type(),
                                  alpha);
  } else if (at::isIntegralType(out.scalar_type(), false)) {  // ATen has no such product on a GPU
    product.zero_();
    for (int64_t i = 0; i < a.size(2); ++i)
      product.addcmul_(a.narrow(2, i, 1), b.narrow(1, i, 1), static_cast<int64_t>(alpha));
  } else if (scales_by_zero(*kernel_dtype(out.scalar_type()), alpha)) {
    const at::ScalarType wide = at::toOpMathType(out.scalar_type());
    product = at::bmm(a.to(wide), b.to(wide)).mul_(alpha);
  } else {
    product.baddbmm_(a, b, 0, alpha);
  }
  const Tensor result = view(out, kOut, m, n);
  result.copy_(product.view(result.sizes()));
}

// The steps along those axes that is_repeat(strides) picks.
template <class IsRepeat>
int64_t repeats(const Axes& axes, IsRepeat is_repeat) {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= is_repeat(axis.stride) ? axis.size : 1;
  return product;
}

constexpr int64_t kManyRepeats = 32;

// An expanded operand, such as the cotangent of a sum, can make a product repeat its results.
bool repeats_results(const Problem& problem) {
  return problem.k.count() >= kManyRepeats &&
         repeats(problem.batch, [](const Offsets& s) { return !s[kX] && !s[kY]; }) >= kManyRepeats;
}

// The tensor's distinct elements, but all of those along the sum.
Tensor view_for_sum(const Tensor& tensor, AxisList axes, int which) {
  for (Axis& axis : axes)
    if (axis.stride[which] == 0 && axis.stride[kOut]) axis.size = 1;
  return view_along(tensor, axes, which);
}

void run_each_result_once(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                          const Tensor& out, double alpha) {
  Shape<int64_t> shape;
  for (const Axis& axis : axes)
    shape.push_back(axis.stride[kOut] && (axis.stride[kX] || axis.stride[kY]) ? axis.size : 1);
  compact_view(out, axes, kOut)
      .copy_(compute_contraction(op, view_for_sum(x, axes, kX), view_for_sum(y, axes, kY), {},
                                 shape, out.scalar_type(), alpha));
}

}  // namespace

bool contraction_beats_aten(const Tensor& x, const Tensor& y, const Equation& equation,
                            at::IntArrayRef shape, bool aten_expands) {
  const auto& limits = thresholds_for(x.device()).contraction;
  Problem problem;
  return contraction_family.on(x.device(), *kernel_dtype(x.scalar_type())) &&
         pose(problem, list_axes("matmul", equation, x, y, shape), x, y, 1) &&
         beats_aten(problem, aten_expands, limits);
}

Tensor compute_contraction(const char* op, const Tensor& x, const Tensor& y,
                           const Equation& equation, at::IntArrayRef shape, at::ScalarType type,
                           double alpha) {
  const KernelScope scope(x.device());
  check_storage(op, x), check_storage(op, y);
  if (equation.conjugate_x || equation.conjugate_y)
    return compute_contraction(op, equation.conjugate_x ? x.conj() : x,
                               equation.conjugate_y ? y.conj() : y,
                               {equation.x, equation.y, equation.out}, shape, type, alpha);
  if (x.scalar_type() != type || y.scalar_type() != type)
    return compute_contraction(op, converted(x, type), converted(y, type), equation, shape, type,
                               alpha);
  Tensor out = new_result(shape, type, x);
  if (out.numel() == 0) return out;
  if (x.numel() == 0 || y.numel() == 0) return out.zero_();

  const AxisList axes = list_axes(op, equation, x, y, shape);
  Problem problem;
  problem.is_of_matrices = !(equation.x.empty() && equation.y.empty() && equation.out.empty());
  const Kernels* backend = contraction_family.on(x.device(), *kernel_dtype(type));
  if (!backend || !pose(problem, axes, x, y, alpha)) {
    PlanLog::instance().note(op, "aten", [] { return "copied into one batch of matrices"; });
    run_flattened(op, axes, x, y, out, alpha);
  } else if (repeats_results(problem)) {
    run_each_result_once(op, axes, x, y, out, alpha);
  } else {
    const Job job{plan(problem, thresholds_for(x.device()).contraction), x.const_data_ptr(),
                  y.const_data_ptr(), out.mutable_data_ptr()};
    PlanLog::instance().note(op, backend->backend, [&] { return describe(job.plan); });
    if (job.plan.kernel == Kernel::vendor) {
      run_vendor(job.plan, x, y, out);
    } else if (job.plan.kernel == Kernel::map) {
      run_map(job, *map_family.on(x.device(), problem.dtype), x.device());
    } else {
      backend->run(job, TorchRuntime(x.device()));
    }
  }
  return out;
}

}  // namespace paddle_ops
