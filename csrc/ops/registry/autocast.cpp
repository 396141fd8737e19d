#include "ops/registry/autocast.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>

// From <ATen/autocast_mode.h>, which also declares every ATen operator and is slow to compile.
namespace at::autocast {
TORCH_API bool is_autocast_enabled(DeviceType);
TORCH_API ScalarType get_autocast_dtype(DeviceType);
TORCH_API Tensor cached_cast(ScalarType, const Tensor&, DeviceType);
}  // namespace at::autocast

namespace paddle_ops {
namespace autocast_detail {
namespace {

using Key = c10::DispatchKey;

constexpr std::pair<c10::DeviceType, Key> kDevices[] = {{c10::kCPU, Key::AutocastCPU},
                                                        {c10::kCUDA, Key::AutocastCUDA},
                                                        {c10::kXPU, Key::AutocastXPU},
                                                        {c10::kMPS, Key::AutocastMPS}};

bool is_eligible(const at::Tensor& tensor, c10::DeviceType device) {
  return tensor.defined() && tensor.device().type() == device && tensor.is_floating_point() &&
         tensor.scalar_type() != at::kDouble;
}

at::Tensor cast(const at::Tensor& tensor, at::ScalarType type, c10::DeviceType device) {
  if (!is_eligible(tensor, device)) return tensor;
  // A cast made without a graph must stay out of the cache, where training would find it.
  return at::GradMode::is_enabled() ? at::autocast::cached_cast(type, tensor, device)
                                    : tensor.to(type);
}

void cast_arguments(const c10::OperatorHandle& op, Autocast policy, c10::Stack& stack) {
  for (const auto& [device, key] : kDevices) {
    if (!at::autocast::is_autocast_enabled(device)) continue;
    const at::ScalarType type =
        policy == Autocast::float32 ? at::kFloat : at::autocast::get_autocast_dtype(device);
    for (auto value = stack.end() - op.schema().arguments().size(); value != stack.end(); ++value) {
      if (value->isTensor()) *value = cast(value->toTensor(), type, device);
      if (!value->isTensorList()) continue;
      std::vector<at::Tensor> tensors = value->toTensorVector();
      for (at::Tensor& tensor : tensors) tensor = cast(tensor, type, device);
      *value = tensors;
    }
  }
}

class CastingKernel final : public c10::OperatorKernel {
 public:
  CastingKernel(Autocast policy, Key key) : policy_(policy), key_(key) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    cast_arguments(op, policy_, *stack);
    const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
    if (key_ != Key::FuncTorchVmapMode) return op.callBoxed(stack);
    const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, key_);
    op.redispatchBoxed((keys & below) - c10::autocast_dispatch_keyset, stack);
  }

 private:
  Autocast policy_;
  Key key_;
};

}  // namespace
}  // namespace autocast_detail

void register_autocast(torch::Library& library, const c10::OperatorHandle& op, Autocast policy) {
  using namespace autocast_detail;
  if (policy == Autocast::none) return;
  const auto cast_at = [&](Key key) {
    auto kernel = std::make_unique<CastingKernel>(policy, key);
    library.impl(op.operator_name().name.c_str(),
                 torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(std::move(kernel))));
  };
  for (const auto& [device, key] : kDevices) cast_at(key);
  // The dispatcher reaches vmap before autocast, and vmap's rule may call an operator that has no
  // policy. So the cast is also made ahead of vmap.
  cast_at(Key::FuncTorchVmapMode);
}

}  // namespace paddle_ops
