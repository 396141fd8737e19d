// Torch's eigh and svd, on our kernels, below autograd. Its eigvalsh, svdvals, pinv, cond,
// matrix_rank and matrix norms all call these two.
#include <ATen/Parallel.h>
#include <ATen/ops/_linalg_eigh.h>
#include <ATen/ops/_linalg_eigh_meta_dispatch.h>
#include <ATen/ops/_linalg_svd.h>
#include <ATen/ops/_linalg_svd_meta_dispatch.h>

#include "ops/linalg/decompositions.h"
#include "ops/reroute/matrices.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::reroute {
namespace spectra {
namespace {

using at::Tensor;

bool are_enough(const Tensor& a) {
  if (!has_enough_matrices(a)) return false;
  const auto [shorter, longer] = std::minmax({a.size(-2), a.size(-1)});
  const int64_t fewest = thresholds_for(a.device()).linalg.rerouted_middling_spectra;
  return shorter <= 16 || longer > 32 || a.numel() / (shorter * longer) >= fewest;
}

// Torch's error for some `chosen` matrices, with the place that the culprit has among all of them.
[[noreturn]] void raise_for_whole_batch(const c10::LinAlgError& error, const Tensor& chosen) {
  std::string message = error.msg();
  const std::string label = "(Batch element ";
  if (const size_t at = message.find(label); at != message.npos) {
    size_t digits = 0;
    const int64_t among_chosen = std::stoll(message.substr(at + label.size()), &digits);
    const int64_t place = chosen.flatten().nonzero()[among_chosen].item<int64_t>();
    message.replace(at + label.size(), digits, std::to_string(place));
  }
  C10_THROW_ERROR(LinAlgError, message);
}

// Whether a matrix that is not finite raises, and what it gives if not, is left to torch. It gets
// only those matrices, since it may not have the memory for all. `torchs` fills some results from
// some matrices. False if torch should take the whole call.
template <class Torchs>
bool settle_failures(const Tensor& a, const Tensor& values, const Tensors& results, Torchs torchs) {
  if (!std::isnan(values.max().item<double>())) return true;
  if (a.dim() == 2) return false;
  const Tensor chosen = values.select(-1, 0).isnan();
  Tensors theirs;
  for (const Tensor& result : results) theirs.push_back(result.new_empty(0));
  try {
    torchs(picked(a, chosen), theirs);
  } catch (const c10::LinAlgError& error) {
    raise_for_whole_batch(error, chosen);
  }
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i].numel()) replace(results[i], chosen, theirs[i]);
  return true;
}

}  // namespace
}  // namespace spectra

std::optional<TwoTensors> eigh(const at::Tensor& a, std::string_view triangle, bool has_vectors) {
  using namespace linalg;
  const bool is_upper = triangle == "U" || triangle == "u";
  const int kind = has_vectors ? Eigh::kVectors : Eigh::kOnlyValues;
  const auto decline = [&]() -> Reason {
    if (!is_square(a) || !(is_upper || triangle == "L" || triangle == "l")) return kArguments;
    if (!spectra::are_enough(a)) return kTooLittle;
    return kEighFinder.takes(eigh_form(a, kind), a) ? nullptr : kTooLarge;
  };
  const char* op = has_vectors ? "eigh" : "eigvalsh";
  return if_taken(op, a, decline, [&] {
    const auto described = at::meta::_linalg_eigh(a, triangle, has_vectors);
    const at::Tensor w = new_as(std::get<0>(described), a), q = new_as(std::get<1>(described), a);
    // The forms with out= have no hook.
    const auto torchs = [&](const at::Tensor& some, Tensors& out) {
      at::_linalg_eigh_out(out[0], out[1], some, triangle, has_vectors);
    };
    return given_if(kEighFinder.run(op, eigh_form(a, kind), a, is_upper ? a.mH() : a, {q, w}) &&
                        spectra::settle_failures(a, w, {w, q}, torchs),
                    TwoTensors(w, q));
  });
}

std::optional<ThreeTensors> svd(const at::Tensor& a, bool is_full, bool has_vectors,
                                std::optional<std::string_view> driver) {
  using namespace linalg;
  const auto decline = [&]() -> Reason {
    if (!holds_matrices(a) || driver) return kArguments;
    const int64_t most_if_serial = thresholds_for(a.device()).linalg.rerouted_serial_svd;
    if (at::get_num_threads() == 1 && std::min(a.size(-1), a.size(-2)) > most_if_serial)
      return "torch is as fast on matrices this large, with one thread";
    if (!spectra::are_enough(a)) return kTooLittle;
    return svd_takes(a, has_vectors, is_full) ? nullptr : kTooLarge;
  };
  const char* op = has_vectors ? "svd" : "svdvals";
  return if_taken(op, a, decline, [&] {
    const auto [like_u, like_s, like_vh] = at::meta::_linalg_svd(a, is_full, has_vectors, driver);
    const at::Tensor u = new_as(like_u, a), s = new_as(like_s, a), vh = new_as(like_vh, a);
    const auto torchs = [&](const at::Tensor& some, Tensors& out) {
      at::_linalg_svd_out(out[0], out[1], out[2], some, is_full, has_vectors, driver);
    };
    return given_if(svd_into(op, a, has_vectors ? u : at::Tensor(), s, vh) &&
                        spectra::settle_failures(a, s, {u, s, vh}, torchs),
                    ThreeTensors(u, s, vh));
  });
}

}  // namespace paddle_ops::reroute
