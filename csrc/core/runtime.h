// What a kernel borrows from its caller: memory, threads and streams.
#pragma once

#include <cstddef>
#include <cstdint>

namespace paddle_ops {

namespace cuda {
class Launcher;
}

// A non-owning reference to a function run(begin, end) of a range of tasks.
class TaskRange {
 public:
  template <class Run>
  TaskRange(const Run& run)
      : target_(&run), call_([](const void* target, int64_t begin, int64_t end) {
          (*static_cast<const Run*>(target))(begin, end);
        }) {}
  void operator()(int64_t begin, int64_t end) const { call_(target_, begin, end); }

 private:
  const void* target_;
  void (*call_)(const void*, int64_t, int64_t);
};

// What a kernel gets from its caller. Kernels own no memory, threads or streams.
class Runtime {
 public:
  // Aligned to 64 bytes. On the CPU, any thread may call these.
  virtual void* allocate(size_t bytes) const = 0;
  virtual void release(void* memory) const = 0;

  // For CPU kernels. A thread gets at least `grain` tasks.
  virtual void parallel_for(int64_t tasks, int64_t grain, TaskRange run) const = 0;
  virtual int threads() const = 0;

  // CUDA
  virtual int device() const = 0;
  virtual void* stream() const = 0;
  // Null for a user's own operator, whose kernels nvcc has compiled.
  virtual const cuda::Launcher* launcher() const { return nullptr; }

 protected:
  ~Runtime() = default;
};

// Uninitialised memory on the runtime's device, for the length of a scope.
template <class T>
class Scratch {
 public:
  Scratch(const Runtime& runtime, int64_t count)
      : runtime_(runtime),
        data_(count ? static_cast<T*>(runtime.allocate(count * sizeof(T))) : nullptr) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_) runtime_.release(data_);
  }
  T* data() const { return data_; }

 private:
  const Runtime& runtime_;
  T* data_;
};

}  // namespace paddle_ops
