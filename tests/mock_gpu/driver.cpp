// Stands in for NVIDIA's driver. It runs nothing, but refuses the calls that a real one would.
#include <atomic>
#include <cstring>

namespace {

enum Status { kSuccess, kInvalidValue, kNoContext = 201, kNoBinary = 209, kWhileCapturing = 900 };
constexpr int kRelaxed = 2, kStaticSharedBytes = 64;

struct Function {
  std::atomic<unsigned> most_shared_bytes{(48 << 10) - kStaticSharedBytes};
};

int primary_context;
thread_local void* context = nullptr;
thread_local int capture_mode = 0;

}  // namespace

extern "C" {

std::atomic<int> mock_loads, mock_launches, mock_refuses_to_load, mock_shared_bytes;

int cuGetErrorString(int status, const char** text) {
  *text = status == kNoBinary ? "no kernel image is available" : nullptr;
  return kSuccess;
}
int cuDeviceGet(int* device, int index) { return *device = index, kSuccess; }
int cuDevicePrimaryCtxRetain(void** found, int) { return *found = &primary_context, kSuccess; }
int cuCtxGetCurrent(void** found) { return *found = context, kSuccess; }
int cuCtxPushCurrent_v2(void* pushed) { return context = pushed, kSuccess; }
int cuCtxPopCurrent_v2(void** popped) { return *popped = context, context = nullptr, kSuccess; }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  const int before = capture_mode;
  return capture_mode = *mode, *mode = before, kSuccess;
}

// As if a graph were always being captured.
int cuModuleLoadData(void** module, const void* image) {
  if (!context) return kNoContext;
  if (capture_mode != kRelaxed) return kWhileCapturing;
  if (mock_refuses_to_load || std::memcmp(image, "\177ELF", 4)) return kNoBinary;
  return ++mock_loads, *module = new Function, kSuccess;
}
int cuModuleGetFunction(void** function, void* module, const char* symbol) {
  return *function = module, std::strstr(symbol, "paddle_ops") ? kSuccess : kInvalidValue;
}
int cuFuncGetAttribute(int* value, int, Function*) { return *value = kStaticSharedBytes, kSuccess; }
int cuFuncSetAttribute(Function* function, int, int bytes) {
  if (bytes + kStaticSharedBytes > mock_shared_bytes) return kInvalidValue;
  return function->most_shared_bytes = bytes, kSuccess;
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned layers, unsigned, unsigned threads,
                   unsigned, unsigned, unsigned shared_bytes, void*, void**, void**) {
  if (!context) return kNoContext;
  if (capture_mode == kRelaxed || !blocks || !layers || layers > 65535 || !threads ||
      threads > 1024 || shared_bytes > function->most_shared_bytes)
    return kInvalidValue;
  return ++mock_launches, kSuccess;
}
}
