#include "ops/reroute/torchs_time.h"

#include <ATen/record_function.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <pthread.h>

#include <chrono>
#include <mutex>

namespace paddle_ops::reroute {
namespace timing {
namespace {

using Clock = std::chrono::steady_clock;

// Waiting for a GPU slows the program. So after this many calls of an operator, only a shrinking
// share of them is timed, and each of those stands for the rest.
constexpr int64_t kAlwaysTimed = 1000;

struct Totals {
  std::mutex mutex;
  std::map<std::string, int64_t> started;
  std::map<std::string, Spent> by_name;
  std::function<void()> wait;
};
auto& totals = *new Totals;  // other threads may still call at exit

thread_local bool is_in_call = false, has_reached_us = false;

struct Outermost final : at::ObserverContext {
  int64_t weight = 0;  // the calls that this one's time stands for
  Clock::time_point start;
};

Clock::time_point when_idle() {
  if (totals.wait) totals.wait();
  return Clock::now();
}

std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& call) {
  const std::string_view name = call.name();
  const bool is_ours = name.rfind("paddle_ops::", 0) == 0;
  has_reached_us = is_ours || (is_in_call && has_reached_us);
  if (is_in_call || !(is_ours || name.rfind("aten::", 0) == 0)) return nullptr;
  is_in_call = true;
  auto outermost = std::make_unique<Outermost>();
  // Under a mode, this is usually the compiler tracing.
  if (is_ours || c10::impl::TorchDispatchModeTLS::any_modes_set()) return outermost;
  {
    const std::lock_guard<std::mutex> lock(totals.mutex);
    const int64_t calls = ++totals.started[call.name()], period = 1 + calls / kAlwaysTimed;
    if (calls % period == 0) outermost->weight = period;
  }
  if (outermost->weight) outermost->start = when_idle();
  return outermost;
}

void after(const at::RecordFunction& call, at::ObserverContext* context) {
  const auto* outermost = static_cast<const Outermost*>(context);
  if (!outermost) return;
  is_in_call = false;
  if (!outermost->weight || has_reached_us) return;
  const std::chrono::duration<double> time = when_idle() - outermost->start;
  const std::lock_guard<std::mutex> lock(totals.mutex);
  Spent& spent = totals.by_name[call.name()];
  spent.seconds += time.count() * outermost->weight, spent.calls += outermost->weight;
}

}  // namespace
}  // namespace timing

void start_timing_torch(std::function<void()> wait) {
  using namespace timing;
  totals.wait = std::move(wait);
  // A forked child must not inherit the lock from a thread that it does not have.
  const auto unlock = [] { totals.mutex.unlock(); };
  pthread_atfork([] { totals.mutex.lock(); }, unlock, unlock);
  at::addGlobalCallback(
      at::RecordFunctionCallback(before, after).scopes({at::RecordScope::FUNCTION}));
}

std::map<std::string, Spent> time_in_torch() {
  const std::lock_guard<std::mutex> lock(timing::totals.mutex);
  return timing::totals.by_name;
}

}  // namespace paddle_ops::reroute
