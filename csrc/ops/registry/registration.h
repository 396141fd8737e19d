// The dispatch keys that our operators are registered at.
#pragma once

#include <torch/library.h>

#include "ops/autograd/derivative.h"

namespace paddle_ops {

inline void define(torch::Library& library, const char* schema) {
  library.def(schema, {at::Tag::pt2_compliant_tag});
}

// An operator with kernels. kernel(false) serves every device, through ATen where we have none of
// our own; kernel(true) gives the results' shapes to tracing.
template <class Kernel>
void register_kernels(torch::Library& library, const char* name, Kernel kernel,
                      torch::CppFunction autograd) {
  using Key = c10::DispatchKey;
  for (Key key : {Key::CPU, Key::CUDA, Key::CompositeExplicitAutograd, Key::Meta})
    library.impl(name, torch::dispatch(key, kernel(key == Key::Meta)));
  library.impl(name, torch::dispatch(Key::Autograd, std::move(autograd)));
}

template <auto run, auto meta, class Rule>
void register_primitive(torch::Library& library, const char* name, const Rule& rule) {
  const auto kernel = [](bool traced) {
    return traced ? torch::CppFunction(TORCH_FN(meta)) : torch::CppFunction(TORCH_FN(run));
  };
  register_kernels(library, name, kernel, derivative::kernel(rule));
}

// For a primitive that reads conjugate and negative views as they are, without a copy.
inline void accept_lazy_views(torch::Library& library, const char* name) {
  for (auto key : {c10::DispatchKey::Conjugate, c10::DispatchKey::Negative})
    library.impl(name, torch::dispatch(key, torch::CppFunction::makeFallthrough()));
}

// An operator made of other operators, whose derivatives and batching rules it inherits.
template <auto run>
void register_composite(torch::Library& library, const char* name) {
  using Key = c10::DispatchKey;
  for (Key key : {Key::CompositeImplicitAutograd, Key::FuncTorchBatched, Key::Batched})
    library.impl(name, torch::dispatch(key, TORCH_FN(run)));
  accept_lazy_views(library, name);
}

}  // namespace paddle_ops
