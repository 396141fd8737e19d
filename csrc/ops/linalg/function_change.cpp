#include "ops/linalg/function_change.h"

#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/where.h>

#include "ops/linalg/decompositions.h"
#include "ops/linalg/spoil.h"
#include "ops/linalg/vector_derivatives.h"

namespace paddle_ops::linalg {
namespace function_changes {
namespace {

using at::Tensor;
using namespace derivative;

const Function& function_in(Attributes attributes) {
  return function_named(attributes[0].toStringView());
}
void check_function(Signature::Sizes&, Attributes attributes) { function_in(attributes); }

// ---- With ATen's operators

Tensor in_basis(const Tensor& q, const Tensor& c) { return q.mH().matmul(c).matmul(q); }

// q m q^H, or zero for a matrix that `moves` says does not.
Tensors from_basis(const Tensor& q, const Tensor& m, const Tensor& moves) {
  const Tensor found = q.matmul(m).matmul(q.mH());
  return {at::where(like_matrices(moves, found), found, 0).contiguous()};
}

// The divided difference of log or exp.
Tensor slope(int kind, const Tensor& low, const Tensor& high) {
  const Tensor gap = high.sub(low);
  if (kind == Eigh::kLogarithm)
    return at::where(gap.eq(0), low.reciprocal(), gap.div(low).log1p().div(gap));
  return at::where(gap.eq(0), 1, gap.neg().expm1().neg().div(gap)).mul(high.exp());
}

// Their second divided difference. Between close points, it is a Taylor series about the middle
// one.
Tensor curvature(int kind, const Tensor& low, const Tensor& middle, const Tensor& high) {
  constexpr double kClose = 1.0 / 16;
  constexpr int kTerms = 14;
  const bool is_log = kind == Eigh::kLogarithm;
  const auto from_middle = [&](const Tensor& point) {
    return is_log ? middle.sub(point).div(middle) : point.sub(middle);
  };
  const Tensor x = from_middle(low), z = from_middle(high);
  // Term k has the sum of all the products of k factors, each of them x or z.
  Tensor products = x.add(z), power = z, series = products.div(is_log ? 3 : 6).add(0.5);
  double factorial = 6;
  for (int k = 2; k < kTerms; ++k) {
    power = power.mul(z), products = power.addcmul(products, x), factorial *= k + 2;
    series = series.add(products, 1 / (is_log ? k + 2 : factorial));
  }
  const Tensor near = is_log ? series.div(middle).div(middle).neg() : series.mul(middle.exp());
  const Tensor far = slope(kind, middle, high).sub(slope(kind, low, middle)).div(high.sub(low));
  return at::where(x.sub(z).abs().le(kClose), near, far);
}

// math/linalg/eigenbasis.h has the formulas.
Tensors first_by_aten(const Problem& problem) {
  const Tensor &q = problem.inputs[1], &values = problem.inputs[2], &c = problem.inputs[3];
  const int kind = function_in(problem.attributes).kind;
  const Tensor a = values.unsqueeze(-1), b = values.unsqueeze(-2), sum = a.add(b);
  const auto over_sum = [&](const Tensor& x, const at::Tensor& is_sound) {
    return x.div(at::where(is_sound, sum, NAN));
  };
  Tensor m = in_basis(q, c);
  if (kind == InEigenbasis::kSkew) {
    const Tensor doubt = b.slice(-1, 0, 1).mul(InEigenbasis::kSumInDoubt * epsilon_of(q));
    m = over_sum(m.sub(m.mH()), sum.gt(doubt));
    return from_basis(q, q.is_complex() ? m : off_diagonal(m), has_nonzeros(c));
  }
  m = kind == Eigh::kExponential ? hermitian_part(m) : over_sum(hermitian_part(m), sum.gt(0));
  if (kind == Eigh::kInverseRoot) m = m.div(a).div(b).neg();
  if (kind >= Eigh::kLogarithm) m = m.mul(slope(kind, at::minimum(a, b), at::maximum(a, b)));
  return from_basis(q, kind == Eigh::kLogarithm ? m.mul(2) : m, has_nonzeros(c));
}

// m(i, j) is the sum over k of curvature(i, k, j) (c(i, k) d(k, j) + d(i, k) c(k, j)).
Tensors second_by_aten(const Problem& problem) {
  const Inputs& in = problem.inputs;
  const int kind = function_in(problem.attributes).kind;
  const Tensor &q = in[1], c = hermitian_part(in_basis(q, in[3])),
               d = hermitian_part(in_basis(q, in[4]));
  const Tensor given = in[2].to(at::kDouble), w = kind == Eigh::kLogarithm ? given.square() : given;
  const Tensor low = at::minimum(w.unsqueeze(-1), w.unsqueeze(-2));
  const Tensor high = at::maximum(w.unsqueeze(-1), w.unsqueeze(-2));
  Tensor m = low.new_zeros_symint(low.sym_sizes());
  for (int64_t k = 0; k < q.sym_size(-1).guard_int(__FILE__, __LINE__); ++k) {
    const Tensor third = w.slice(-1, k, k + 1).unsqueeze(-1);
    const Tensor weights =
        curvature(kind, at::minimum(low, third), third.clamp(low, high), at::maximum(high, third));
    m = m.add(weights.mul(c.slice(-1, k, k + 1)).mul(d.slice(-2, k, k + 1)));
  }
  return from_basis(q, plus_adjoint(m).to(q.scalar_type()),
                    has_nonzeros(in[3]).logical_and(has_nonzeros(in[4])));
}

// ---- Derivatives. Each operator's first three inputs are the matrix and the hint.

Tensor first(const Call& call, const Tensor& c, std::string_view function) {
  return function_change(call.inputs[0], call.inputs[1], call.inputs[2], c, function);
}
Tensor first(const Call& call, const Tensor& c) {
  return first(call, c, call.attributes[0].toStringView());
}

// The second derivative along c and d. Its inner product with a third matrix is symmetric in all
// three, so it is its own adjoint too.
Tensor second(const Call& call, const Tensor& c, const Tensor& d) {
  if (!c.defined() || !d.defined()) return {};
  const Tensors& in = call.inputs;
  const int kind = function_in(call.attributes).kind;
  if (kind >= Eigh::kLogarithm)
    return find_operator("_second_change")(in[0], in[1], in[2], c, d, call.attributes[0])[0];
  // These follow from s s = x and y s = I, for the root s and its inverse y.
  const Tensor root_along_d = first(call, d, "sqrt");
  Tensor half = first(call, times(first(call, c, "sqrt"), root_along_d));
  if (kind == Eigh::kInverseRoot) {
    const Tensor y = find_operator("_matrix_function")(in[0], "rsqrt", false)[0];
    half = half.add(hermitian_part(times(times(first(call, c), root_along_d), y)));
  }
  return half.mul(-2);
}

bool is_skew(const Call& call) { return function_in(call.attributes).kind == InEigenbasis::kSkew; }

Tensors first_vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Tensor &c = call.inputs[3],
               of_c = wanted[3] || is_skew(call) ? first(call, grads[0]) : Tensor();
  if (!wanted[0]) return {{}, {}, {}, of_c};
  return {is_skew(call) ? times(of_c, first(call, c)) : second(call, c, grads[0]), {}, {}, of_c};
}

Tensors first_jvp(const Call& call, const Tensors& tangents) {
  const Tensor& dx = tangents[0];
  if (!is_skew(call)) return {plus(first(call, tangents[3]), second(call, call.inputs[3], dx))};
  return {first(call, plus(tangents[3], dx.defined() ? times(dx, call.outputs[0]).neg() : dx))};
}

const Operator kFirst{{
    .schema =
        "_function_change(Tensor x, Tensor basis, Tensor values, Tensor c, str function) -> Tensor",
    .name = "matrix function",
    .signature = "(n,n),(n,n),(n):real,(n,n)->(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .complete = check_function,
    .reference = first_by_aten,
    .kernel =
        [](const Problem& given) {
          Problem problem = given;
          const Function& function = function_in(problem.attributes);
          problem.op = function.op;
          return kEigenbasis.fill(problem, eigh_form(problem.inputs[0], function.kind),
                                  at::TensorList(problem.inputs).slice(1), {InEigenbasis::kInput});
        },
    .reads_lazy_views = true,
    .rule = {[](Mask) { return Saved{0b1111, {}}; }, first_vjp, first_jvp},
}};

void refuse_third_derivative(const Call& call, bool is_wanted) {
  TORCH_CHECK_NOT_IMPLEMENTED(!is_wanted, function_in(call.attributes).op,
                              ": only its first and second derivatives are implemented");
}

const Operator kSecond{{
    .schema = "_second_change(Tensor x, Tensor basis, Tensor values, Tensor c, Tensor d, "
              "str function) -> Tensor",
    .name = "matrix function",
    .signature = "(n,n),(n,n),(n):real,(n,n),(n,n)->(n,n)",
    .dtypes = Dtypes::from_32_bits,
    .complete =
        [](Signature::Sizes&, Attributes attributes) {
          const int kind = function_in(attributes).kind;
          TORCH_CHECK_VALUE(kind == Eigh::kLogarithm || kind == Eigh::kExponential,
                            "matrix function: function must be 'log' or 'exp'");
        },
    .reference = second_by_aten,
    .rule = {[](Mask) { return Saved{0b11111, {}}; },
             [](const Call& call, const Tensors& grads, Mask wanted) {
               refuse_third_derivative(call, wanted[0]);
               const auto along = [&](int own, int other) {
                 return wanted[own] ? second(call, call.inputs[other], grads[0]) : Tensor();
               };
               return Tensors{{}, {}, {}, along(3, 4), along(4, 3)};
             },
             [](const Call& call, const Tensors& tangents) {
               refuse_third_derivative(call, tangents[0].defined());
               return Tensors{plus(second(call, tangents[3], call.inputs[4]),
                                   second(call, call.inputs[3], tangents[4]))};
             }},
}};

}  // namespace
}  // namespace function_changes

const Function& function_named(std::string_view name) {
  for (const Function& function : kFunctions)
    if (function.name == name) return function;
  TORCH_CHECK_VALUE(false, "matrix function: there is no function named '", name, "'");
}

at::Tensor function_change(const at::Tensor& x, const at::Tensor& basis, const at::Tensor& values,
                           const at::Tensor& c, std::string_view function) {
  if (!c.defined()) return c;
  return function_changes::kFirst(x, basis.detach(), values.detach(), c, std::string(function))[0];
}

Tensors with_basis_in_float32(const c10::OperatorHandle& op, Arguments arguments) {
  if (arguments.back().toBool()) return in_float32(op, arguments);
  Tensors results = find_operator(name_in_schema(op))(arguments[0], arguments[1], true);
  for (int back : {1, 2}) results.end()[-back] = without_columns(results.end()[-back]).clone();
  return results;
}

}  // namespace paddle_ops::linalg
