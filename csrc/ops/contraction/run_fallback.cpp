// Contractions that no plan covers: those with too many axes, and those without kernels.
#include <ATen/OpMathType.h>
#include <ATen/ops/bmm.h>

#include "ops/contraction/run.h"
#include "ops/runtime.h"

namespace paddle_ops::contraction {
namespace {

// Fills `out` from multiply(a, b), where a and b are plain batches of matrices.
template <class Multiply>
void through_plain_batches(const AxisList& axes, const Tensor& x, const Tensor& y,
                           const Tensor& out, Multiply multiply) {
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
  const Tensor result = view(out, kOut, m, n), product = multiply(a, b);
  result.copy_(product.view(result.sizes()));
}

Tensor multiply_with_aten(const Tensor& a, const Tensor& b, double alpha) {
  const at::ScalarType type = a.scalar_type();
  const DType dtype = *kernel_dtype(type);
  if (!is_integer(dtype) && scales_by_zero(dtype, alpha)) {
    const at::ScalarType wide = at::toOpMathType(type);
    return at::bmm(a.to(wide), b.to(wide)).mul_(alpha);
  }
  Tensor product = new_result({a.size(0), a.size(1), b.size(2)}, type, a);
  if (!is_integer(dtype)) return product.baddbmm_(a, b, 0, alpha);
  // ATen has no product of integer matrices on a GPU.
  product.zero_();
  for (int64_t i = 0; i < a.size(2); ++i)
    product.addcmul_(a.narrow(2, i, 1), b.narrow(1, i, 1), static_cast<int64_t>(alpha));
  return product;
}

}  // namespace

void run_flattened(const char* op, const AxisList& axes, const Tensor& x, const Tensor& y,
                   const Tensor& out, double alpha) {
  through_plain_batches(axes, x, y, out, [&](const Tensor& a, const Tensor& b) {
    return compute_contraction(op, a, b, {"mk", "kn", "mn"}, {a.size(0), a.size(1), b.size(2)},
                               out.scalar_type(), alpha);
  });
}

void run_with_aten(const AxisList& axes, const Tensor& x, const Tensor& y, const Tensor& out,
                   double alpha) {
  through_plain_batches(axes, x, y, out, [&](const Tensor& a, const Tensor& b) {
    return multiply_with_aten(a, b, alpha);
  });
}

}  // namespace paddle_ops::contraction
