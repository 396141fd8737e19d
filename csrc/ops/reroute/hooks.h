// The places in torch's dispatcher where an ATen operator's calls can be caught. `ours` takes
// that operator's arguments, and gives its results, or nothing to leave the call to torch.
#pragma once

#include "ops/registry/operator.h"
#include "ops/reroute/reroute.h"

namespace paddle_ops::reroute {

// A hook is registered once and stays, since another thread may be inside it.
void install_hook(const char* aten_name, c10::DispatchKey key, c10::KernelFunction kernel);

template <auto ours, class Op, class Signature = typename Op::schema>
struct BackendHook;

template <auto ours, class Op, class Result, class... Parameters>
struct BackendHook<ours, Op, Result(Parameters...)> final : c10::OperatorKernel {
  Result operator()(c10::DispatchKeySet keys, Parameters... arguments) {
    if (auto result = ours(arguments...)) return *std::move(result);
    const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER,
                                    c10::DispatchKey::BackendSelect);
    return Op::redispatch(keys & below, arguments...);
  }
};

// For an operator with kernels of its own, such as at::_ops::bmm. Torch's autograd and saved
// tensors stay as they are, and calls from einsum and from backward passes are caught too. The hook
// is just above the devices' keys, which it leaves to other libraries.
template <auto ours, class Op>
StandIn below_autograd(StandIn::Twin twin = StandIn::Twin::plain) {
  return {Op::name,
          [](const char* name) {
            using Hook = BackendHook<ours, Op>;
            install_hook(
                name, c10::DispatchKey::BackendSelect,
                c10::KernelFunction::makeFromUnboxedFunctor<false, Hook>(std::make_unique<Hook>()));
          },
          twin};
}

// In front of the kernel that one of torch.func's keys has for the operator.
template <auto ours, class Signature = std::remove_pointer_t<decltype(ours)>>
class TransformHook;

template <auto ours, class Result, class... Parameters>
class TransformHook<ours, std::optional<Result>(Parameters...)> final : public c10::OperatorKernel {
 public:
  explicit TransformHook(c10::SafeKernelFunction torchs) : torchs_(std::move(torchs)) {}

  static void install(const char* name, c10::DispatchKey key) {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
    auto hook = std::make_unique<TransformHook>(op.getComputedKernelForDispatchKey(key));
    install_hook(
        name, key,
        c10::KernelFunction::makeFromUnboxedFunctor<false, TransformHook>(std::move(hook)));
  }

  Result operator()(c10::DispatchKeySet keys, Parameters... arguments) {
    if (auto result = ours(arguments...)) return *std::move(result);
    c10::Stack stack{arguments...};
    torchs_.callBoxed(torchs_.opHandle(), keys, &stack);
    return c10::impl::PopResult<Result>::call(stack);
  }

 private:
  c10::SafeKernelFunction torchs_;
};

// For an operator with derivatives of its own, ahead of every transform of torch.func.
template <auto ours>
StandIn above_transforms(const char* aten_name) {
  return {aten_name, [](const char* name) {
            TransformHook<ours>::install(name, c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
          }};
}

// Whether a composite looks at the `info` of the operators that it calls, and so waits for them.
enum class Errors { unchecked, checked };

// A declined call goes to the composite that ours replaced: ATen's, or another library's for as
// long as that stays registered.
template <auto ours, auto native, Errors errors,
          class Signature = std::remove_pointer_t<decltype(native)>>
class CompositeHook;

template <auto ours, auto native, Errors errors, class Result, class... Parameters>
class CompositeHook<ours, native, errors, Result(Parameters...)> final
    : public c10::OperatorKernel {
 public:
  explicit CompositeHook(const c10::OperatorHandle& op) {
    if (op.dumpState().find("CompositeImplicitAutograd[alias] (inactive)") != std::string::npos)
      theirs_.emplace(op.getComputedKernelForDispatchKey(c10::DispatchKey::Undefined));
  }

  Result operator()(c10::DispatchKeySet keys, Parameters... arguments) {
    const WholeCall call;
    if constexpr (!std::is_null_pointer_v<decltype(ours)>)
      if (auto result = ours(arguments...)) return *std::move(result);
    std::optional<Waiting> waiting;
    if (errors == Errors::checked) waiting.emplace();
    if (theirs_ && !is_removed_) {
      try {
        c10::Stack stack{arguments...};
        theirs_->callBoxed(theirs_->opHandle(), keys, &stack);
        return c10::impl::PopResult<Result>::call(stack);
      } catch (const c10::Error& error) {
        // Only this error tells that the other library's kernel was unregistered.
        if (error.msg().rfind("SafeKernelFunction has been invalidated", 0) != 0) throw;
        is_removed_ = true;
      }
    }
    return native(arguments...);
  }

 private:
  std::optional<c10::SafeKernelFunction> theirs_;
  std::atomic<bool> is_removed_{false};
};

// For one of ATen's composite operators, whose own function is `native`. There a broadcast is still
// visible, but `ours` must provide the derivatives. It becomes the operator's composite, so it is
// reached in inference mode too, and tracers keep their own versions. vmap has a copy of each
// composite, and so gets a hook too. `ours` may be null, to do no more than say that errors are
// checked.
template <auto ours, auto native, Errors errors = Errors::unchecked>
StandIn above_autograd(const char* aten_name) {
  return {aten_name, [](const char* name) {
            if constexpr (!std::is_null_pointer_v<decltype(ours)>)
              TransformHook<ours>::install(name, c10::DispatchKey::FuncTorchBatched);
            using Hook = CompositeHook<ours, native, errors>;
            const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
            install_hook(name, c10::DispatchKey::CompositeImplicitAutograd,
                         c10::KernelFunction::makeFromUnboxedFunctor<false, Hook>(
                             std::make_unique<Hook>(op)));
          }};
}

}  // namespace paddle_ops::reroute
