// Autocast rules: our operators change precision as their counterparts in torch do.
#include <ATen/autocast_mode.h>
#include <torch/library.h>

namespace paddle_ops {
namespace {

using Key = c10::DispatchKey;

constexpr std::pair<c10::DeviceType, Key> kDevices[] = {{c10::kCPU, Key::AutocastCPU},
                                                        {c10::kCUDA, Key::AutocastCUDA},
                                                        {c10::kXPU, Key::AutocastXPU},
                                                        {c10::kMPS, Key::AutocastMPS}};

template <bool lowers>
void cast_arguments(const c10::OperatorHandle& op, c10::Stack& stack) {
  for (const auto& [device, key] : kDevices) {
    if (!at::autocast::is_autocast_enabled(device)) continue;
    const at::ScalarType type = lowers ? at::autocast::get_autocast_dtype(device) : at::kFloat;
    for (auto value = stack.end() - op.schema().arguments().size(); value != stack.end(); ++value) {
      if (!value->isTensor() || !at::autocast::is_eligible(value->toTensor(), device)) continue;
      // A cast made without a graph must stay out of the cache, where training would find it.
      const at::Tensor& tensor = value->toTensor();
      *value = at::GradMode::is_enabled() ? at::autocast::cached_cast(type, tensor, device)
                                          : tensor.to(type);
    }
  }
}

template <bool lowers>
void autocast(const c10::OperatorHandle& op, c10::Stack* stack) {
  cast_arguments<lowers>(op, *stack);
  const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
  op.callBoxed(stack);
}

// Batching comes before autocast, and turns a call into operators that have no rule here.
template <bool lowers>
void autocast_before_vmap(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                          c10::Stack* stack) {
  cast_arguments<lowers>(op, *stack);
  const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
  const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, Key::FuncTorchVmapMode);
  op.redispatchBoxed((keys & below) - c10::autocast_dispatch_keyset, stack);
}

template <bool lowers>
void register_autocast(torch::Library& library, std::initializer_list<const char*> names) {
  using torch::CppFunction;
  for (const char* name : names) {
    for (const auto& [device, key] : kDevices)
      library.impl(name,
                   torch::dispatch(key, CppFunction::makeFromBoxedFunction<autocast<lowers>>()));
    library.impl(
        name, torch::dispatch(Key::FuncTorchVmapMode,
                              CppFunction::makeFromBoxedFunction<autocast_before_vmap<lowers>>()));
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_ops, library) {
  register_autocast</*lowers=*/true>(library,
                                     {"matmul", "matmul_v2", "_scaled_matmul_v2", "_vecdot"});
  register_autocast</*lowers=*/false>(library, {"dot", "slogdet", "_slogdet_pair", "_det", "_inv"});
}

}  // namespace paddle_ops
