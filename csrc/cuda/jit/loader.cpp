#include "cuda/jit/loader.h"

#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <string_view>

namespace paddle_ops::cuda {
namespace {

constexpr size_t kSharedBytesWithoutAsking = 48 << 10;

std::string name_of(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return text.get();
}

std::string_view bytes_of(Values values) {
  return {static_cast<const char*>(values.data), values.count * sizeof(int)};
}

size_t hash_of(const Instance& instance) {
  return std::hash<std::string_view>()(bytes_of(instance.values)) ^
         reinterpret_cast<uintptr_t>(&instance.types);
}

std::string template_arguments(const Instance& instance) {
  std::string list;
  for (auto* type = instance.types.arguments; *type; ++type) list += ',' + name_of(**type);
  for (size_t i = 0; i < instance.values.count; ++i) {
    int value;
    std::memcpy(&value, &bytes_of(instance.values)[i * sizeof value], sizeof value);
    list += ',' + std::to_string(value);
  }
  return list.empty() ? list : '<' + list.substr(1) + '>';
}

}  // namespace

std::string full_name(const Instance& instance) {
  return std::string("paddle_ops::cuda::") + instance.kernel.name + template_arguments(instance);
}

std::string short_name(const Instance& instance) {
  const std::string name = instance.kernel.name, ours = "paddle_ops::";
  // A long list of integers would tell a reader nothing, so a hash stands for it.
  const bool is_long = instance.values.count > 8;
  std::string arguments =
      template_arguments({instance.kernel, instance.types, is_long ? Values() : instance.values});
  if (is_long) {
    const size_t hash = std::hash<std::string_view>()(bytes_of(instance.values));
    arguments.insert(arguments.size() - 1, ",#" + std::to_string(hash % 1000000));
  }
  for (size_t at; (at = arguments.find(ours)) != arguments.npos;) arguments.erase(at, ours.size());
  return name.substr(name.rfind(':') + 1) + arguments;
}

void Loader::launch(const Instance& instance, const Grid& grid, const void* job, const Gpu& gpu,
                    void* stream) {
  const size_t hash = hash_of(instance);
  const Loaded* const found = find(hash, instance, gpu.index);
  const Loaded& kernel = found ? *found : compile_and_load(hash, instance, gpu);
  const Driver& driver = *driver_;
  const ContextScope context(driver, kernel.context);
  // The limit is always set to its maximum, so that no thread lowers it before another's launch.
  if (grid.shared_bytes + kernel.static_shared_bytes > kSharedBytesWithoutAsking)
    driver.check(driver.set_attribute(kernel.function, Driver::kMostDynamicSharedBytes,
                                      gpu.largest_shared_bytes - kernel.static_shared_bytes));
  void* arguments[] = {const_cast<void*>(job)};
  driver.check(driver.launch(kernel.function, grid.blocks, grid.layers, 1, grid.threads, 1, 1,
                             grid.shared_bytes, stream, arguments, nullptr));
}

const Loader::Loaded* Loader::find(size_t hash, const Instance& instance, int gpu) {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (auto [entry, end] = loaded_.equal_range(hash); entry != end; ++entry) {
    const Loaded& loaded = entry->second;
    if (loaded.kernel.name == instance.kernel.name &&
        loaded.kernel.header == instance.kernel.header && loaded.types == &instance.types &&
        loaded.gpu == gpu && loaded.values == bytes_of(instance.values))
      return &loaded;
  }
  return nullptr;
}

// Two threads that both get here for one instance merely load it twice.
const Loader::Loaded& Loader::compile_and_load(size_t hash, const Instance& instance,
                                               const Gpu& gpu) {
  const Types& types = instance.types;
  const Compiled compiled =
      compile_(instance.kernel.header, full_name(instance), name_of(types.job), types.job_bytes,
               types.job_alignment, gpu.compute_capability);
  if (const auto* cause = std::get_if<std::string>(&compiled)) fail(*cause);
  const auto& [symbol, image] = std::get<0>(compiled);
  try {
    Loaded loaded = load(instance, gpu.index, symbol, image);
    const std::lock_guard<std::mutex> lock(mutex_);
    return loaded_.emplace(hash, std::move(loaded))->second;
  } catch (const DriverError& error) {
    fail("The GPU's driver could not load " + short_name(instance) + ".\n" + error.what());
  }
}

Loader::Loaded Loader::load(const Instance& instance, int gpu, const std::string& symbol,
                            const std::string& image) {
  if (const std::lock_guard<std::mutex> lock(mutex_); !driver_) driver_.emplace(driver_path_);
  const Driver& driver = *driver_;
  Loaded loaded{instance.kernel,
                &instance.types,
                std::string(bytes_of(instance.values)),
                gpu,
                nullptr,
                nullptr,
                0};
  int device = 0;
  driver.check(driver.get_device(&device, gpu));
  driver.check(driver.retain_context(&loaded.context, device));  // the one that torch uses
  const ContextScope context(driver, loaded.context);
  const RelaxedCapture capture(driver);
  Driver::Handle module = nullptr;
  driver.check(driver.load_module(&module, image.c_str()));
  driver.check(driver.get_function(&loaded.function, module, symbol.c_str()));
  driver.check(driver.get_attribute(&loaded.static_shared_bytes, Driver::kStaticSharedBytes,
                                    loaded.function));
  return loaded;
}

void Loader::fail(const std::string& cause) {
  if (has_failed_.exchange(true)) throw Unavailable{};
  try {
    warn_(cause);
  } catch (...) {
    has_failed_ = false;  // whoever makes the warning an error wants no silent fallback later
    throw;
  }
  throw Unavailable{};
}

}  // namespace paddle_ops::cuda
