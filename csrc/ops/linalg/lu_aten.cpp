// The factorisation through ATen's LU, with the results that our kernels give for singular, huge,
// tiny and non-finite input.
#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_lu_factor_ex.h>
#include <ATen/ops/linalg_lu_solve.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/where.h>

#include <atomic>
#include <limits>

#include "core/scaling.h"
#include "core/unroll.h"
#include "core/visit.h"
#include "math/linalg/determinant.h"
#include "ops/linalg/aten_lu.h"
#include "ops/linalg/lu.h"
#include "ops/runtime.h"

namespace paddle_ops::linalg {
namespace lu_aten {
namespace {

using at::Tensor;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// On up to this many threads, MKL solves faster with the adjoint, even with a transposition after
// it.
constexpr int kThreadsForAdjoint = 2;

bool is_single(const Tensor& x) { return c10::toRealValueType(x.scalar_type()) == at::kFloat; }

// In two steps, since the power itself may be out of range.
Tensor scale_by_power_of_two(const Tensor& x, const Tensor& exponent) {
  const double most = is_single(x) ? 252 : 2044;
  const Tensor held = exponent.clamp(-most, most), half = held.div(2, "floor");
  return x.mul(half.exp2()).mul_(held.sub_(half).exp2_());
}

// The exponents that bring each row's, and then each column's, largest entry near 1. They are 0 for
// a line of zeros, and NaN for one that is not finite.
struct Scales {
  Tensor rows, columns;

  explicit Scales(const Tensor& x) {
    const Tensor size = x.is_complex() ? at::view_as_real(x).abs().amax(-1) : x.abs();
    const Tensor exponents = size.log2_().floor_();
    rows = exponents.amax(-1, true).nan_to_num_(kNaN, kNaN, 0).neg_();
    columns = exponents.add_(rows).amax(-2, true).nan_to_num_(kNaN, kNaN, 0).neg_();
  }
};

// The inverse of x, or its adjoint, from the factors of x^T. The solver writes column by column.
Tensor invert(const Tensor& factors, const Tensor& pivots, bool adjoint) {
  const Tensor identity = at::eye(factors.size(-1), factors.options()).mT().expand_as(factors);
  return at::linalg_lu_solve(factors, pivots, identity, /*left=*/true, adjoint).mT().contiguous();
}

// A few rows at a time, so that memory is read in runs and written in pieces of 32 bytes.
template <class T>
void transpose(T* to, const T* from, int64_t count, int64_t n) {
  constexpr int kRows = 32 / sizeof(T);
  const int64_t strips = ceil_div(n, kRows);
  on_torch_threads(0, count * strips, 8, [=](int64_t begin, int64_t end) {
    for (; begin < end; ++begin) {
      const int64_t matrix = begin / strips * n * n, i = begin % strips * kRows;
      const T* __restrict const rows = from + matrix + i * n;
      T* __restrict const columns = to + matrix + i;
      with_constant<kRows>(n - i, [&](auto height) {
        for (int64_t j = 0; j < n; ++j)
          unroll<height>([&](int r) { columns[j * n + r] = rows[r * n + j]; });
      });
    }
  });
}

// On the CPU, ATen's own transposition adds up to a quarter to the time of an LU.
Tensor copy_into(const Tensor& copy, const Tensor& matrices) {
  if (!matrices.is_cpu() || !matrices.mT().is_contiguous()) return copy.copy_(matrices);
  visit_inexact(*kernel_dtype(copy.scalar_type()), [&](auto element) {
    using T = Acc<decltype(element)>;
    transpose(static_cast<T*>(copy.mutable_data_ptr()),
              static_cast<const T*>(matrices.const_data_ptr()), copy.size(0), copy.size(1));
  });
  return copy;
}

// The LU factors of the transpose, which LAPACK takes without reordering.
struct Lu {
  Tensor factors, pivots;

  static Lu in(const Tensor& room, const Tensor& x) {
    const Tensor factors = copy_into(room, x).mT();
    return {factors, factorize_in_place(factors)};
  }

  Tensor diagonal() const { return factors.diagonal(0, -2, -1); }

  Tensor sign() const {
    const Tensor unmoved = at::arange(1, pivots.size(-1) + 1, pivots.options());
    return at::where(pivots.eq(unmoved), diagonal(), diagonal().neg()).sgn_().prod(-1).sgn();
  }
};

// On the CPU, without scaling: the signs, and the base-2 logarithms. False if a pivot is not safe.
// One thread takes a matrix through every step, while that is in its cache. `kept` gets the
// factors, if it has room for them.
template <class A>
bool factorize_unscaled(const Tensor& x, const Lu& kept, A* signs, double* twos) {
  const int64_t n = x.size(1);
  std::atomic<bool> is_safe{true};
  share_matrices(x.size(0), n, [&](int64_t begin, int64_t end) {
    const bool keeps = kept.factors.defined();
    const Tensor scratch = keeps ? Tensor() : new_result({1, n, n}, x.scalar_type(), x);
    for (int64_t i = begin; i < end && is_safe; ++i) {
      const Lu lu = Lu::in(keeps ? kept.factors.narrow(0, i, 1).mT() : scratch, x.narrow(0, i, 1));
      const A* const factors = static_cast<const A*>(lu.factors.const_data_ptr());
      const int32_t* const pivots = lu.pivots.const_data_ptr<int32_t>();
      if (keeps) std::copy_n(pivots, n, kept.pivots.mutable_data_ptr<int32_t>() + i * n);
      Determinant<Doubled<A>> product;
      for (int64_t k = 0; k < n; ++k) {
        if (!is_safe_pivot(magnitude(factors[k * (n + 1)]))) return void(is_safe = false);
        product.multiply(convert<Doubled<A>>(factors[k * (n + 1)]));
        product.negate_if(pivots[k] != k + 1);
      }
      signs[i] = convert<A>(product.sign()), twos[i] = product.logarithm() / std::log(2.0);
    }
  });
  return is_safe;
}

// With x = u s v^H, the conjugate cofactors are conj(det(u) det(v^H)) u c v^H, where each entry of
// the diagonal c is the product of all the other singular values.
Tensor singular_cofactors(const Tensor& x) {
  const auto [u, s, vh] = at::linalg_svd(x);
  const Tensor one = s.new_ones({s.size(0), 1});
  const auto products_before = [&](const Tensor& values) {
    return at::cat({one, values.slice(-1, 0, -1)}, -1).cumprod(-1);
  };
  const Tensor others = products_before(s).mul(products_before(s.flip(-1)).flip(-1));
  const Tensor phase = aten_determinants(u).mul(aten_determinants(vh)).conj();
  return u.mul(others.mul(phase.unsqueeze(-1)).unsqueeze(-2)).matmul(vh);
}

// This is the one step that makes the host wait for a GPU.
void replace_cofactors(Tensor matrices, const Tensor& x, const Tensor& singular) {
  if (singular.any().item<bool>())
    matrices.index_put_({singular}, singular_cofactors(x.index({singular})));
}

}  // namespace
}  // namespace lu_aten

void factorize_around_aten(const LuKernels& kernels, const Job& job, const Runtime& runtime,
                           const at::Tensor& x, Factors& results) {
  using namespace lu_aten;
  const int64_t count = job.plan.batch.count(), n = job.plan.n;
  const Tensor scaled = new_result({count, n, n}, at::toOpMathType(x.scalar_type()), x);
  const Tensor exponents = new_result({count, 2, n}, at::kInt, x);
  Tensor pivots = new_result({count, n}, at::kInt, x), status = new_result({count}, at::kInt, x);
  AtenJob work{job, scaled.mutable_data_ptr(), exponents.mutable_data_ptr<int32_t>(),
               pivots.const_data_ptr<int32_t>(), nullptr};
  kernels.before_aten_lu(work, runtime);
  Tensor factors = scaled.mT();
  at::linalg_lu_factor_ex_out(factors, pivots, status, factors);
  // cuBLAS solves without the adjoint a third faster, and MKL with it.
  const Tensor inverses = job.gradient ? invert(factors, pivots, /*adjoint=*/false) : Tensor();
  if (job.gradient) work.inverses = inverses.const_data_ptr();
  kernels.after_aten_lu(work, runtime);
  if (job.plan.gradient != Gradient::cofactors) return;
  const Tensor singular =
      factors.diagonal(0, -2, -1).eq(0).any(-1).logical_and_(results.value.flatten().eq(0));
  replace_cofactors(results.gradient.view({count, n, n}), x.reshape({count, n, n}), singular);
}

void factorize_with_aten(const at::Tensor& given, Gradient gradient, Pivoting pivoting,
                         Factors& results) {
  using namespace lu_aten;
  Tensor x = at_least_single(given).resolve_conj().reshape({-1, given.size(-1), given.size(-1)});
  if (pivoting == Pivoting::rows) x = x.mT();
  const int64_t count = x.size(0);
  // The factors borrow the gradient's memory.
  Tensor room = gradient == Gradient::none ? Tensor() : results.gradient.view(x.sizes());
  Lu lu;
  std::optional<Scales> scales;
  Tensor sign, twos, singular;
  // Scaling takes several passes. The CPU can look first whether it is needed; a GPU would stall.
  bool is_safe = false;
  if (x.is_cpu())
    visit_inexact(*kernel_dtype(x.scalar_type()), [&](auto element) {
      if (room.defined()) lu = {room.mT(), new_result({count, x.size(1)}, at::kInt, x)};
      sign = new_result({count}, x.scalar_type(), x), twos = new_result({count}, at::kDouble, x);
      auto* const signs = static_cast<Acc<decltype(element)>*>(sign.mutable_data_ptr());
      is_safe = factorize_unscaled(x, lu, signs, twos.mutable_data_ptr<double>());
    });
  const auto real = c10::toRealValueType(x.scalar_type());
  const auto widest = x.is_cpu() || x.is_cuda() ? at::kDouble : real;
  if (!is_safe) {
    scales.emplace(x);
    if (!room.defined()) room = new_result(x.sizes(), x.scalar_type(), x);
    lu = Lu::in(room, scale_by_power_of_two(x, scales->rows.add(scales->columns)));
    const Tensor sizes = lu.diagonal().abs();
    sign = lu.sign(), twos = sizes.to(widest).log2().sum(-1);
    const Tensor scale = scales->rows.add(scales->columns.mT()).sum({-2, -1}, false, widest);
    singular = sizes.eq(0).any(-1).logical_and_(scale.eq(scale));
    twos.sub_(scale).masked_fill_(singular, -kInfinity);
    sign = sign.add_(scale.mul(0)).masked_fill_(singular, 0);
  }
  const auto deliver = [](const Tensor& to, const Tensor& from) { to.copy_(from.view_as(to)); };
  // Beyond these exponents, every determinant and cofactor is 0 or infinite.
  const auto whole = [&] { return twos.clamp(-1e4, 1e4).floor_(); };
  const auto mantissa = [&] { return sign.mul(twos.sub(whole()).clamp_(0, 1).exp2_().to(real)); };
  if (results.logarithm.defined()) {
    deliver(results.value, sign), deliver(results.logarithm, twos.mul(std::log(2.0)));
  } else {
    deliver(results.value, scale_by_power_of_two(mantissa(), whole().to(real)));
  }
  if (gradient == Gradient::none) return;

  // For exchanged rows, the plain solve gives the gradient's layout, and the adjoint its transpose.
  const bool is_plain =
      pivoting == Pivoting::rows && x.is_cpu() && at::get_num_threads() > kThreadsForAdjoint;
  Tensor matrices = invert(lu.factors, lu.pivots, /*adjoint=*/!is_plain);
  if (is_plain) matrices = matrices.conj_physical_().mT();
  Tensor exponents = scales ? scales->rows.add(scales->columns) : Tensor();
  if (gradient == Gradient::cofactors) {
    matrices.mul_(mantissa().conj().view({-1, 1, 1}));
    exponents = derivative::plus(exponents, whole().to(real).view({-1, 1, 1}));
  }
  if (exponents.defined()) matrices = scale_by_power_of_two(matrices, exponents);
  if (singular.defined() && gradient != Gradient::cofactors) {
    matrices.masked_fill_(singular.view({-1, 1, 1}),
                          gradient == Gradient::inverse_or_nan ? kNaN : 0);
  } else if (singular.defined()) {
    replace_cofactors(matrices, x, singular);
  }
  if (pivoting == Pivoting::rows) matrices = matrices.mT();
  if (!matrices.is_contiguous()) matrices = copy_into(room, matrices);
  results.gradient = matrices.view(given.sizes());
}

}  // namespace paddle_ops::linalg
