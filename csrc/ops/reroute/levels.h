// Tensors under torch.func, where each transform wraps the tensor of the one outside it.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <functional>

namespace paddle_ops::reroute {

// Python sets this, since the header of grad's wrapper needs a library that torch does not ship.
// It is never destroyed, as Python may be gone by then.
inline auto& unwrap = *new std::function<at::Tensor(at::Tensor)>;

// Whether the tensor is a wrapper of vmap's, grad's or jvp's.
inline bool is_transformed(const at::Tensor& tensor) {
  return tensor.key_set().has(c10::DispatchKey::FuncTorchBatched) ||
         tensor.key_set().has(c10::DispatchKey::FuncTorchGradWrapper);
}

inline bool are_transformed(at::TensorList tensors) {
  return std::any_of(tensors.begin(), tensors.end(), is_transformed);
}

template <class Test>
bool at_any_level(at::TensorList tensors, Test test) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const at::Tensor& tensor) {
    return test(tensor) || (is_transformed(tensor) && at_any_level(unwrap(tensor), test));
  });
}

}  // namespace paddle_ops::reroute
