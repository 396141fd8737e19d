// ATen's matmul, slogdet, det and inv are composites, and are replaced by other composites. So each
// is still reached wherever it was, in inference mode too, and tracers keep their own versions.
// bmm is replaced at the devices' keys, which also catches einsum and backward passes.
#include "ops/reroute.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/linalg_det_native.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/linalg_inv_native.h>
#include <ATen/ops/linalg_slogdet_native.h>
#include <ATen/ops/matmul_native.h>
#include <ATen/ops/real.h>
#include <c10/core/impl/PythonDispatcherTLS.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "ops/backend.h"
#include "ops/factorization.h"
#include "ops/matmul.h"

namespace paddle_ops {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

// Why a call is left to torch. Null means that it is not.
using Reason = const char*;
constexpr Reason kArguments = "not arguments for our kernels", kNoGain = "torch is as fast",
                 kSaving = "saved tensors are hooked", kSingular = "a matrix may be singular";

// Real, dense and of no subclass. What a torch.func wrapper holds shows only once it reaches bmm.
bool is_plain(const Tensor& given) {
  static const c10::DispatchKeySet ordinary(
      {Key::CPU, Key::CUDA, Key::AutogradCPU, Key::AutogradCUDA, Key::ADInplaceOrView,
       Key::AutocastCPU, Key::AutocastCUDA, Key::Conjugate, Key::Negative});
  return given.defined() && ordinary.isSupersetOf(given.key_set());
}

std::atomic<bool> is_on{false};

// Takes a call if decline() finds no reason not to, and counts it. Tracers, modes and unusual
// tensors get torch's operators uncounted.
template <class Decline>
bool takes(const char* op, at::TensorList operands, Decline decline) {
  if (!is_on || c10::impl::TorchDispatchModeTLS::any_modes_set() ||
      c10::impl::PythonDispatcherTLS::get_state() ||
      c10::impl::tls_is_dispatch_key_included(Key::FuncTorchDynamicLayerFrontMode) ||
      !std::all_of(operands.begin(), operands.end(), is_plain))
    return false;
  const Reason reason = decline();
  RouteLog::instance().note(op, reason, operands);
  return !reason;
}

// A checkpoint's replay must save the tensors that its first run did, and rerouting may have been
// switched in between. Our operators save other tensors than torch's.
bool saving_is_hooked() { return at::SavedTensorDefaultHooks::get_hooks().has_value(); }

// ---- Products

Reason decline_product(const Tensor& x, const Tensor& y, Shape<int64_t>& shape) {
  const auto dtype = kernel_dtype(x.scalar_type());
  if (!dtype || x.scalar_type() != y.scalar_type() || x.device() != y.device() ||
      (x.is_cuda() && is_integer(*dtype)))
    return kArguments;
  try {
    shape = matmul_shape("matmul", x.sizes(), y.sizes(), false, false);
  } catch (const c10::ValueError&) {
    return kArguments;
  }
  if (x.numel() == 0 || y.numel() == 0) return kNoGain;
  const auto batch = [](const Tensor& t) { return t.numel() / (t.size(-1) * t.size(-2)); };
  const bool expands = x.dim() > 2 && y.dim() > 2 && batch(x) != batch(y);
  return contraction_beats_aten(x, y, matmul_equation(x.dim(), y.dim(), false, false), shape,
                                expands)
             ? nullptr
             : kNoGain;
}

Tensor matmul(const Tensor& x, const Tensor& y) {
  static const auto ours =
      find_op<Tensor(const Tensor&, const Tensor&, bool, bool)>("paddle_ops::matmul_v2");
  Shape<int64_t> shape;
  const auto decline = [&] { return saving_is_hooked() ? kSaving : decline_product(x, y, shape); };
  if (!takes("matmul", {x, y}, decline)) return at::native::matmul(x, y);
  const c10::impl::ExcludeDispatchKeyGuard cast_already(c10::autocast_dispatch_keyset);
  return ours.call(x, y, false, false);
}

// What served bmm on the CPU and on CUDA before. Never freed, since a call may still be in it.
std::atomic<const c10::SafeKernelFunction*> their_bmm[2];

void bmm(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
  const Tensor &x = stack->end()[-2].toTensor(), &y = stack->back().toTensor();
  Shape<int64_t> shape;
  const auto decline = [&] {
    const bool batches = x.dim() == 3 && y.dim() == 3 && x.size(0) == y.size(0);
    return batches ? decline_product(x, y, shape) : kArguments;
  };
  if (!takes("bmm", {x, y}, decline))
    return their_bmm[keys.has(Key::CUDA)].load()->callBoxed(op, keys, stack);
  const at::AutoDispatchBelowADInplaceOrView below;
  Tensor out = compute_contraction("bmm", x, y, {"mk", "kn", "mn"}, shape, x.scalar_type());
  torch::jit::drop(*stack, 2);
  stack->emplace_back(std::move(out));
}

// ---- Factorisations

Reason decline_factorization(const Tensor& x) {
  const auto dtype = kernel_dtype(x.scalar_type());
  if (!dtype || *dtype < DType::float32 || x.dim() < 2 || x.size(-1) != x.size(-2))
    return kArguments;
  if (saving_is_hooked()) return kSaving;
  return x.numel() && kernel_for(x) != factorization::Kernel::vendor ? nullptr : kNoGain;
}

std::tuple<Tensor, Tensor> slogdet(const Tensor& x) {
  static const auto ours = find_op<decltype(slogdet)>("paddle_ops::_slogdet_pair");
  return takes("slogdet", x, [&] { return decline_factorization(x); })
             ? ours.call(x)
             : at::native::linalg_slogdet(x);
}

Tensor det(const Tensor& x) {
  static const auto ours = find_op<decltype(det)>("paddle_ops::_det");
  return takes("det", x, [&] { return decline_factorization(x); }) ? ours.call(x)
                                                                   : at::native::linalg_det(x);
}

// Our pivots round differently from LAPACK's, so torch itself is asked about each matrix that is
// close to singular.
bool may_be_singular(const Tensor& x, const Tensor& inverse) {
  const double most = c10::toRealValueType(x.scalar_type()) == at::kFloat ? 0x1p17 : 0x1p46;
  const auto squares = [](const Tensor& t) { return at::real(inner_products(t, t)); };
  const Tensor condition_squared = squares(x).mul_(squares(inverse));
  if (condition_squared.max().item<double>() < most * most) return false;
  const Tensor suspects = condition_squared.lt(most * most).logical_not_();
  return !inverse.index({suspects}).isfinite().all().item<bool>() ||
         std::get<1>(at::linalg_inv_ex(x.index({suspects}))).any().item<bool>();
}

Tensor inv(const Tensor& x) {
  static const auto ours = find_op<decltype(inv)>("paddle_ops::_inv");
  Tensor inverse;
  const auto decline = [&] {
    if (const Reason reason = decline_factorization(x)) return reason;
    if (x.numel() * x.size(-1) < limits_for(c10::kCPU).rerouted_batch) return kNoGain;
    inverse = ours.call(x.mT()).mT();  // by columns, as torch's is
    return may_be_singular(x.detach(), inverse.detach()) ? kSingular : nullptr;
  };
  return takes("inv", x, decline) ? inverse : at::native::linalg_inv(x);
}

// ---- Registration

// The dispatcher warns of an override, which here is what the user asked for.
struct Silence final : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

using Overrides = std::vector<c10::RegistrationHandleRAII>;
using Kernel = c10::KernelFunction;

// A torch::Library would parse each name and infer each schema, every time that a block is entered.
c10::RegistrationHandleRAII replace(const char* name, Key key, Kernel kernel) {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
  return c10::Dispatcher::singleton().registerImpl({name, ""}, key, std::move(kernel), std::nullopt,
                                                   nullptr, "torch_paddle_ops.accelerate");
}

Overrides replace_bmm() {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::bmm", "");
  Overrides overrides;
  for (const Key key : {Key::CPU, Key::CUDA}) {
    if (!op.hasKernelForDispatchKey(key)) continue;
    auto& theirs = their_bmm[key == Key::CUDA];
    auto current = op.getComputedKernelForDispatchKey(key);
    if (!theirs || theirs.load()->debug() != current.debug())
      theirs = new c10::SafeKernelFunction(std::move(current));
    overrides.push_back(replace("aten::bmm", key, Kernel::makeFromBoxedFunction<bmm>()));
  }
  return overrides;
}

// A composite fills a hundred of the dispatcher's entries, which takes too long for every step of a
// training loop. So ours stay, and call ATen's while rerouting is off, unless they hide another
// library's.
struct Composites {
  Overrides overrides;
  bool hides_another = false;

  template <auto function>
  void add(const char* name) {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
    hides_another |= op.dumpState().find("Autograd[alias] (inactive)") != std::string::npos;
    overrides.push_back(replace(name, Key::CompositeImplicitAutograd,
                                Kernel::makeFromUnboxedFunction(TORCH_FN(function))));
  }

  void switch_on() {
    if (!overrides.empty()) return;
    hides_another = false;
    add<matmul>("aten::matmul"), add<slogdet>("aten::linalg_slogdet");
    add<det>("aten::linalg_det"), add<inv>("aten::linalg_inv");
  }

  void switch_off() {
    if (hides_another) overrides.clear();
  }
};

}  // namespace

void set_rerouting(bool on) {
  // Never destroyed, since the dispatcher may be gone by then.
  static auto& composites = *new Composites;
  static auto& bmms = *new Overrides;
  if (on == is_on) return;
  if (on) RouteLog::instance().clear();
  on ? composites.switch_on() : composites.switch_off();
  bmms = on ? replace_bmm() : Overrides();
  is_on = on;
}

}  // namespace paddle_ops
