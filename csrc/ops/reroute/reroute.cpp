// The switch, and the hooks in torch's dispatcher. Those are registered once and stay, since
// another thread may be inside one.
//
// ATen's matmul, slogdet, det and inv are composites, and are replaced by other composites. So each
// is still reached wherever it was, in inference mode too, and tracers keep their own versions.
// bmm is caught just above the devices' keys, which also serves einsum and backward passes, and
// leaves those keys to other libraries.
#include "ops/reroute/reroute.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/ops/bmm_ops.h>
#include <ATen/ops/linalg_det_native.h>
#include <ATen/ops/linalg_inv_native.h>
#include <ATen/ops/linalg_slogdet_native.h>
#include <ATen/ops/matmul_native.h>
#include <c10/core/impl/PythonDispatcherTLS.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/profiler/orchestration/observer.h>

namespace paddle_ops {
namespace reroute {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

std::atomic<bool> is_on{false};

// Real, dense and of no subclass. What a torch.func wrapper holds shows only once it reaches bmm.
bool is_plain(const Tensor& given) {
  static const c10::DispatchKeySet ordinary(
      {Key::CPU, Key::CUDA, Key::AutogradCPU, Key::AutogradCUDA, Key::ADInplaceOrView,
       Key::AutocastCPU, Key::AutocastCUDA, Key::Conjugate, Key::Negative});
  return given.defined() && ordinary.isSupersetOf(given.key_set());
}

Tensor bmm_hook(c10::DispatchKeySet keys, const Tensor& x, const Tensor& y) {
  if (auto result = bmm(x, y)) return *std::move(result);
  const c10::DispatchKeySet below(c10::DispatchKeySet::FULL_AFTER, Key::BackendSelect);
  return at::_ops::bmm::redispatch(keys & below, x, y);
}

// A declined call goes to the composite that ours replaced: ATen's, or another library's for as
// long as that stays registered.
template <auto ours, auto native, class Signature = std::remove_pointer_t<decltype(native)>>
class CompositeHook;

template <auto ours, auto native, class Result, class... Arguments>
class CompositeHook<ours, native, Result(Arguments...)> final : public c10::OperatorKernel {
 public:
  explicit CompositeHook(const c10::OperatorHandle& op) {
    if (op.dumpState().find("CompositeImplicitAutograd[alias] (inactive)") != std::string::npos)
      theirs_.emplace(op.getComputedKernelForDispatchKey(Key::Undefined));
  }

  Result operator()(c10::DispatchKeySet keys, Arguments... arguments) {
    if (auto result = ours(arguments...)) return *std::move(result);
    if (theirs_ && !is_removed_) {
      try {
        c10::Stack stack{arguments...};
        theirs_->callBoxed(theirs_->opHandle(), keys, &stack);
        return c10::impl::PopResult<Result>::call(stack);
      } catch (const c10::Error& error) {
        // Torch has no other way to ask.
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

void hook(const char* name, Key key, c10::KernelFunction kernel) {
  // Never destroyed, since the dispatcher may be gone by then.
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  registrations.push_back(c10::Dispatcher::singleton().registerImpl(
      {name, ""}, key, std::move(kernel), std::nullopt, nullptr, "torch_paddle_ops.accelerate"));
}

template <auto ours, auto native>
void hook_composite(const char* name) {
  using Hook = CompositeHook<ours, native>;
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
  hook(name, Key::CompositeImplicitAutograd,
       c10::KernelFunction::makeFromUnboxedFunctor<false, Hook>(std::make_unique<Hook>(op)));
}

// The dispatcher warns of an override, which here is what the user asked for.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

void register_hooks() {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  hook("aten::bmm", Key::BackendSelect,
       c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(bmm_hook)));
  hook_composite<matmul, at::native::matmul>("aten::matmul");
  hook_composite<slogdet, at::native::linalg_slogdet>("aten::linalg_slogdet");
  hook_composite<det, at::native::linalg_det>("aten::linalg_det");
  hook_composite<inv, at::native::linalg_inv>("aten::linalg_inv");
}

}  // namespace

bool takes(const char* op, at::TensorList operands, c10::function_ref<Reason()> decline) {
  if (!is_on || c10::impl::TorchDispatchModeTLS::any_modes_set() ||
      c10::impl::PythonDispatcherTLS::get_state() ||
      c10::impl::tls_is_dispatch_key_included(Key::FuncTorchDynamicLayerFrontMode) ||
      !std::all_of(operands.begin(), operands.end(), is_plain))
    return false;
  const Reason reason = decline();
  RouteLog::instance().note(op, reason, operands);
  return !reason;
}

bool saving_is_hooked() { return at::SavedTensorDefaultHooks::get_hooks().has_value(); }

bool is_counting_flops() {
  namespace profiler = torch::profiler::impl;
  return profiler::profilerEnabled() && profiler::getProfilerConfig().with_flops;
}

}  // namespace reroute

void set_rerouting(bool on) {
  if (on == reroute::is_on) return;
  static std::once_flag registered;
  std::call_once(registered, reroute::register_hooks);
  if (on) RouteLog::instance().clear();
  reroute::is_on = on;
}

}  // namespace paddle_ops
