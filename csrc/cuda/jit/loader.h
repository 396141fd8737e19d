// Keeps the kernels that each GPU has loaded, and has the others compiled at their first launch.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>

#include "core/launcher.h"
#include "cuda/jit/driver.h"

namespace paddle_ops::cuda {

// The instance as C++ spells it, and as `explain` does.
std::string full_name(const Instance& instance);
std::string short_name(const Instance& instance);

// Thrown by a launch whose kernel could not be compiled or loaded. The user has been warned.
struct Unavailable {};

struct Gpu {
  int index, compute_capability, largest_shared_bytes;
};

class Loader {
 public:
  // A kernel's symbol and its machine code, or else why there is none.
  using Compiled = std::variant<std::pair<std::string, std::string>, std::string>;
  // These two run with no lock held, since they take Python's.
  using Compile =
      std::function<Compiled(std::string header, std::string name, std::string job,
                             size_t job_bytes, size_t job_alignment, int compute_capability)>;
  using Warn = std::function<void(std::string cause)>;

  // The driver's library is opened at the first launch.
  Loader(std::string driver_path, Compile compile, Warn warn)
      : driver_path_(std::move(driver_path)),
        compile_(std::move(compile)),
        warn_(std::move(warn)) {}

  void launch(const Instance& instance, const Grid& grid, const void* job, const Gpu& gpu,
              void* stream);

  // Whether a kernel was unavailable. Most causes would stop every other kernel too.
  bool has_failed() const { return has_failed_; }

 private:
  struct Loaded {
    KernelTemplate kernel;
    const Types* types;
    std::string values;
    int gpu;
    Driver::Handle context, function;
    int static_shared_bytes;
  };

  const Loaded* find(size_t hash, const Instance& instance, int gpu);
  const Loaded& compile_and_load(size_t hash, const Instance& instance, const Gpu& gpu);
  Loaded load(const Instance& instance, int gpu, const std::string& symbol,
              const std::string& image);
  [[noreturn]] void fail(const std::string& cause);

  const std::string driver_path_;
  const Compile compile_;
  const Warn warn_;
  std::atomic<bool> has_failed_{false};
  std::mutex mutex_;
  std::optional<Driver> driver_;
  std::unordered_multimap<size_t, Loaded> loaded_;  // none is ever removed: a graph may launch it
};

}  // namespace paddle_ops::cuda
