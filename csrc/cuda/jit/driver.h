// The few functions of NVIDIA's driver that we call. They are looked up at run time, so a build
// needs no CUDA headers or libraries.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace paddle_ops::cuda {

struct DriverError : std::runtime_error {
  explicit DriverError(const std::string& cause)
      : std::runtime_error("paddle_ops: CUDA error: " + cause) {}
};

class Driver {
  // Converts to a pointer to any function.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  Symbol find(const char* name) const {
    void* const address = dlsym(library_, name);
    if (!address) throw DriverError(std::string("the driver lacks ") + name);
    return {address};
  }

  static void* open(const std::string& path) {
    void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) throw DriverError(dlerror());
    return library;
  }

  void* const library_;

 public:
  using Handle = void*;  // of a context, a module, a function or a stream
  enum { kStaticSharedBytes = 1, kMostDynamicSharedBytes = 8 };  // from CUfunction_attribute
  enum { kRelaxedCapture = 2 };                                  // from CUstreamCaptureMode

  explicit Driver(const std::string& path) : library_(open(path)) {}

  // Each function returns a status for this.
  void check(int status) const {
    if (status == 0) return;
    const char* text = nullptr;
    describe_error(status, &text);
    throw DriverError(text ? text : "number " + std::to_string(status));
  }

  int (*const describe_error)(int status, const char** text) = find("cuGetErrorString");
  int (*const get_device)(int* device, int index) = find("cuDeviceGet");
  int (*const retain_context)(Handle* context, int device) = find("cuDevicePrimaryCtxRetain");
  int (*const current_context)(Handle* context) = find("cuCtxGetCurrent");
  int (*const push_context)(Handle context) = find("cuCtxPushCurrent_v2");
  int (*const pop_context)(Handle* context) = find("cuCtxPopCurrent_v2");
  int (*const exchange_capture_mode)(int* mode) = find("cuThreadExchangeStreamCaptureMode");
  int (*const load_module)(Handle* module, const void* image) = find("cuModuleLoadData");
  int (*const get_function)(Handle* function, Handle module,
                            const char* symbol) = find("cuModuleGetFunction");
  int (*const get_attribute)(int* value, int which, Handle function) = find("cuFuncGetAttribute");
  int (*const set_attribute)(Handle function, int which, int value) = find("cuFuncSetAttribute");
  int (*const launch)(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                      unsigned threads_x, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, Handle stream, void** arguments,
                      void** extra) = find("cuLaunchKernel");
};

// Makes a context current for a scope. A thread that has not used CUDA yet has none.
class ContextScope {
 public:
  ContextScope(const Driver& driver, Driver::Handle context) : driver_(driver) {
    Driver::Handle current = nullptr;
    driver.check(driver.current_context(&current));
    pushed_ = current != context;
    if (pushed_) driver.check(driver.push_context(context));
  }
  ContextScope(const ContextScope&) = delete;
  ~ContextScope() {
    Driver::Handle context;
    if (pushed_) driver_.pop_context(&context);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

// Lets this thread load code while a CUDA graph is being captured, without spoiling the capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver.check(driver.exchange_capture_mode(&mode_));
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }

 private:
  const Driver& driver_;
  int mode_ = Driver::kRelaxedCapture;
};

}  // namespace paddle_ops::cuda
