// Each of these stands in for the ATen operator of its name, with the same arguments, and gives
// nothing for a call that it declines. An operator's declaration names the ones that use it.
#pragma once

#include <ATen/core/Tensor.h>

namespace paddle_ops::reroute {

std::optional<at::Tensor> matmul(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> bmm(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> baddbmm(const at::Tensor& start, const at::Tensor& x, const at::Tensor& y,
                                  const at::Scalar& beta, const at::Scalar& alpha);
std::optional<at::Tensor> mm(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> mv(const at::Tensor& x, const at::Tensor& y);
std::optional<at::Tensor> einsum(std::string_view equation, at::TensorList operands,
                                 at::OptionalIntArrayRef path);
std::optional<at::Tensor> vecdot(const at::Tensor& x, const at::Tensor& y, int64_t axis);
std::optional<std::tuple<at::Tensor, at::Tensor>> slogdet(const at::Tensor& x);
std::optional<at::Tensor> det(const at::Tensor& x);
std::optional<at::Tensor> inv(const at::Tensor& x);

using TwoTensors = std::tuple<at::Tensor, at::Tensor>;
using ThreeTensors = std::tuple<at::Tensor, at::Tensor, at::Tensor>;
using FourTensors = std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor>;

std::optional<ThreeTensors> det_and_factors(const at::Tensor& a);
std::optional<FourTensors> slogdet_and_factors(const at::Tensor& a);
std::optional<TwoTensors> solve_with_tangents(const at::Tensor& a, const at::Tensor& b, bool left,
                                              bool check_errors);
std::optional<at::Tensor> cholesky_inverse_with_tangents(const at::Tensor& factor, bool upper);
std::optional<FourTensors> solve_ex(const at::Tensor& a, const at::Tensor& b, bool left,
                                    bool check_errors);
std::optional<TwoTensors> inv_ex(const at::Tensor& a, bool check_errors);
std::optional<at::Tensor> lu_solve(const at::Tensor& factors, const at::Tensor& pivots,
                                   const at::Tensor& b, bool left, bool adjoint);
std::optional<at::Tensor> solve_triangular(const at::Tensor& a, const at::Tensor& b, bool upper,
                                           bool left, bool unitriangular);
std::optional<TwoTensors> cholesky_ex(const at::Tensor& a, bool upper, bool check_errors);
std::optional<at::Tensor> cholesky_solve(const at::Tensor& b, const at::Tensor& factor, bool upper);
std::optional<at::Tensor> cholesky_inverse(const at::Tensor& factor, bool upper);
std::optional<TwoTensors> qr(const at::Tensor& a, std::string_view mode);
std::optional<TwoTensors> eigh(const at::Tensor& a, std::string_view triangle, bool has_vectors);
std::optional<ThreeTensors> svd(const at::Tensor& a, bool is_full, bool has_vectors,
                                std::optional<std::string_view> driver);

}  // namespace paddle_ops::reroute
