// A normal distribution's log-density and standard score, in one pass, and the density's gradient.
#pragma once

#include <paddle_ops/broadcast.h>
#include <torch/library.h>

struct Gaussian {
  template <class T>
  PADDLE_OPS_INLINE std::array<T, 2> operator()(T x, T mean, T log_scale) const {
    const T score = (x - mean) * std::exp(-log_scale);
    return {T(-0.5) * score * score - log_scale - T(0.9189385332046727), score};
  }
};

struct GaussianGradient {
  template <class T>
  PADDLE_OPS_INLINE std::array<T, 3> operator()(T g, T x, T mean, T log_scale) const {
    const T inverse_scale = std::exp(-log_scale), score = (x - mean) * inverse_scale;
    return {-g * score * inverse_scale, g * score * inverse_scale, g * (score * score - 1)};
  }
};

// Static, because each compiler makes its own version of these.
static std::tuple<at::Tensor, at::Tensor> gaussian(const at::Tensor& x, const at::Tensor& mean,
                                                   const at::Tensor& log_scale, int64_t axis) {
  const auto outputs =
      paddle_ops::broadcast_apply("gaussian", Gaussian{}, {x, mean, log_scale}, axis);
  return {outputs[0], outputs[1]};
}

static std::vector<at::Tensor> gaussian_grad(const at::Tensor& g, const at::Tensor& x,
                                             const at::Tensor& mean, const at::Tensor& log_scale,
                                             int64_t axis) {
  return paddle_ops::broadcast_gradients("gaussian_grad", GaussianGradient{}, g,
                                         {x, mean, log_scale}, axis);
}

static void register_kernels(torch::Library& library) {
  library.impl("gaussian", gaussian);
  library.impl("gaussian_grad", gaussian_grad);
}
