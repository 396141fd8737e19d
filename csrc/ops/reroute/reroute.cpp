// The switch, and the test that every stand-in makes before it takes a call.
#include "ops/reroute/reroute.h"

#include <ATen/SavedTensorHooks.h>
#include <c10/core/impl/PythonDispatcherTLS.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include "ops/reroute/hooks.h"
#include "ops/reroute/levels.h"

namespace paddle_ops::reroute {
namespace switches {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

std::atomic<bool> is_on{false};
auto& arbiter = *new Arbiter;  // never destroyed, since Python may be gone by then

// Whether the thread is inside a WholeCall, and whether the report has that call as declined.
thread_local bool is_in_whole_call = false, is_listed = false;

// A dense CPU or CUDA tensor with data: no subclass, fake tensor or torch.func wrapper.
bool is_plain(const Tensor& given) {
  static const c10::DispatchKeySet ordinary(
      {Key::CPU, Key::CUDA, Key::AutogradCPU, Key::AutogradCUDA, Key::ADInplaceOrView,
       Key::AutocastCPU, Key::AutocastCUDA, Key::Conjugate, Key::Negative});
  return given.defined() && ordinary.isSupersetOf(given.key_set());
}

bool is_traced() {
  return c10::impl::TorchDispatchModeTLS::any_modes_set() ||
         c10::impl::PythonDispatcherTLS::get_state();
}

bool counted(const char* op, at::TensorList operands, Reason reason) {
  if (!is_on || reason == kUnlisted || (reason && is_listed)) return !reason;
  RouteLog::instance().note(op, reason, Compiled::now(), operands);
  is_listed |= reason && is_in_whole_call;
  return !reason;
}

// The dispatcher warns of an override, which here is what the user asked for.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace
}  // namespace switches

void install_hook(const char* aten_name, c10::DispatchKey key, c10::KernelFunction kernel) {
  // Never destroyed, since the dispatcher may be gone by then.
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  registrations.push_back(c10::Dispatcher::singleton().registerImpl(
      {aten_name, ""}, key, std::move(kernel), std::nullopt, nullptr,
      "torch_paddle_ops.accelerate"));
}

void install_hooks() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    switches::Silence silence;
    const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    for (const Operator* op : all_operators())
      for (const StandIn& stand_in : op->traits().stands_in_for)
        stand_in.install(stand_in.aten_name);
  });
}

void set_rerouting(bool on) {
  if (on == switches::is_on) return;
  install_hooks();
  if (on) RouteLog::instance().clear();
  switches::is_on = on;
}

void set_arbiter(Arbiter arbiter) { switches::arbiter = std::move(arbiter); }

bool takes(const char* op, at::TensorList operands, Decline decline) {
  using namespace switches;
  return (is_on || Compiled::now()) && !is_traced() &&
         !c10::impl::tls_is_dispatch_key_included(Key::FuncTorchDynamicLayerFrontMode) &&
         std::all_of(operands.begin(), operands.end(), is_plain) &&
         counted(op, operands, decline());
}

bool takes_with_derivatives(const char* op, at::TensorList operands, Decline decline) {
  using namespace switches;
  const bool is_hooked = at::SavedTensorDefaultHooks::get_hooks().has_value();
  const auto is_unusual = [](const Tensor& t) { return !is_transformed(t) && !is_plain(t); };
  if (!(is_on || is_hooked) || is_traced() || at_any_level(operands, is_unusual)) return false;
  // Under a transform, a call is ours only once the transform has wrapped some operand.
  if (c10::impl::tls_is_dispatch_key_included(Key::FuncTorchDynamicLayerFrontMode) &&
      !are_transformed(operands))
    return false;
  bool was_asked = false;
  const auto decide = [&] { return (was_asked = is_on) && counted(op, operands, decline()); };
  if (!is_hooked || !at_any_level(operands, derivative::is_recorded)) return decide();
  if (!arbiter(op, operands.front().dim() + operands.back().dim(), decide)) return false;
  if (!was_asked) decline(), counted(op, operands, nullptr);  // a replay
  return true;
}

WholeCall::WholeCall()
    : was_inside_(std::exchange(switches::is_in_whole_call, true)),
      was_listed_(switches::is_listed) {}

WholeCall::~WholeCall() {
  switches::is_in_whole_call = was_inside_, switches::is_listed = was_listed_;
}

std::unique_ptr<at::RecordFunction> in_profiler(const char* op, at::TensorList operands) {
  auto callbacks = at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
  if (!callbacks) return nullptr;
  auto event = std::make_unique<at::RecordFunction>(std::move(*callbacks));
  const std::vector<c10::IValue> inputs(operands.begin(), operands.end());
  event->before(c10::str("paddle_ops::", op), &inputs);
  return event;
}

bool is_counting_flops() {
  namespace profiler = torch::profiler::impl;
  return profiler::profilerEnabled() && profiler::getProfilerConfig().with_flops;
}

}  // namespace paddle_ops::reroute
