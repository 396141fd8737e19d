// What the planners know of a device: facts, and thresholds.
//
// Facts say which kernels can run. Thresholds only choose among those, so a bad one costs time, and
// never a result. `python -m benchmarks --limit NAME=VALUE` measures another value.
//
// The CPU's values were measured on two threads of AMD Zen 3 (AVX2) and Zen 4 (AVX-512), against
// torch's MKL; _thresholds.py changes a few for the processor at hand. The GPU's are an H100's.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "plan/never.h"

namespace paddle_ops {

enum class Backend { cpu, cuda };

// The value of a threshold on a back end that does not read it.
constexpr int64_t kUnused = 0;

// A struct of thresholds, which can also be reached by name.
class NamedThresholds {
 public:
  NamedThresholds(const NamedThresholds&) = delete;

  const Backend backend;
  std::vector<std::pair<std::string, int64_t*>> by_name;

 protected:
  explicit NamedThresholds(Backend which, const char* prefix = "")
      : backend(which), prefix_(prefix) {}

  int64_t define(const char* name, int64_t* member, int64_t on_cpu, int64_t on_cuda) {
    by_name.emplace_back(std::string(prefix_) + name, member);
    return backend == Backend::cpu ? on_cpu : on_cuda;
  }

 private:
  const char* prefix_;
};

// Declares a member of such a struct, with its value on each back end.
#define PADDLE_OPS_THRESHOLD(name, on_cpu, on_cuda) \
  int64_t name = define(#name, &name, on_cpu, on_cuda)

// Of an instruction set, by the name that its kernels give; 0 for scalar code.
inline int vector_bytes_of(const std::string& name) {
  return name == "avx512" ? 64 : name == "avx2" ? 32 : name == "neon" ? 16 : 0;
}

// The device itself, as all primitives see it.
struct Hardware : NamedThresholds {
  explicit Hardware(Backend which, int vector = 0) : NamedThresholds(which), vector_bytes(vector) {}

  int vector_bytes;            // CPU: of the instruction set in use; 0 for scalar code
  int compute_capability = 0;  // GPU: 90 for sm_90
  int shared_bytes = 0;        // GPU: the most shared memory that a block can ask for
  int multiprocessors = 0;     // GPU

  // A result of this many bytes is written past the cache of up to four cores. On two, scaling an
  // array gained nothing by that at 4 MB, and was 1.4 times as fast at 16 MB.
  PADDLE_OPS_THRESHOLD(uncached_bytes, 8 << 20, kNever);
  // Offsets below this use 32-bit arithmetic. It leaves room for the padding of a last block.
  PADDLE_OPS_THRESHOLD(largest_short_index, kUnused, INT32_MAX - (1 << 20));
  // A problem whose operands and result hold this many bytes gets a kernel compiled for it. Smaller
  // ones take about as long as a launch whatever runs, so they share a generic kernel.
  PADDLE_OPS_THRESHOLD(specialised_bytes, kUnused, 4 << 20);

  // More cores bring more cache. On 16, leaving a result of 16 MB there was up to twice as fast.
  bool outgrows_cache(int64_t elements, int bytes_each, int threads) const {
    return elements / std::max(1, threads / 4) >= uncached_bytes / bytes_each;
  }
};

}  // namespace paddle_ops
