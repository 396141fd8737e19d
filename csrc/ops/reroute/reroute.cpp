// The switch, and the test that every stand-in makes before it takes a call.
#include "ops/reroute/reroute.h"

#include <ATen/SavedTensorHooks.h>
#include <c10/core/impl/PythonDispatcherTLS.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include "ops/reroute/hooks.h"

namespace paddle_ops {
namespace reroute {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

std::atomic<bool> is_on{false};

// A dense CPU or CUDA tensor with data: no subclass, fake tensor or torch.func wrapper.
bool is_plain(const Tensor& given) {
  static const c10::DispatchKeySet ordinary(
      {Key::CPU, Key::CUDA, Key::AutogradCPU, Key::AutogradCUDA, Key::ADInplaceOrView,
       Key::AutocastCPU, Key::AutocastCUDA, Key::Conjugate, Key::Negative});
  return given.defined() && ordinary.isSupersetOf(given.key_set());
}

// The dispatcher warns of an override, which here is what the user asked for.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

void register_hooks() {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  for (const Operator* op : all_operators())
    for (const StandIn& stand_in : op->traits().stands_in_for) stand_in.install(stand_in.aten_name);
}

}  // namespace

void install_hook(const char* aten_name, Key key, c10::KernelFunction kernel) {
  // Never destroyed, since the dispatcher may be gone by then.
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  registrations.push_back(c10::Dispatcher::singleton().registerImpl(
      {aten_name, ""}, key, std::move(kernel), std::nullopt, nullptr,
      "torch_paddle_ops.accelerate"));
}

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
