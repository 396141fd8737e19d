// How host code names a CUDA kernel, and who starts it. Kernels are compiled at their first launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <typeinfo>

namespace paddle_ops::cuda {

struct Grid {
  int64_t blocks;
  int threads;
  int64_t layers = 1;  // blockIdx.y
  size_t shared_bytes = 0;
};

// A __global__ function. Its template parameters are types and then integers, and its one argument
// is a struct, the job. Both strings must be literals, since a kernel is looked up by their
// addresses.
struct KernelTemplate {
  const char* header;  // under csrc
  const char* name;    // under paddle_ops::cuda
};

// The types of an instance. There is one such object for each combination.
struct Types {
  const std::type_info* const* arguments;  // ends with a null
  const std::type_info& job;
  size_t job_bytes, job_alignment;
};

// A view of the integers of an instance.
struct Values {
  const void* data = nullptr;
  size_t count = 0;

  Values() = default;
  Values(const std::initializer_list<int>& list) : data(list.begin()), count(list.size()) {}

  // The members of a struct that holds nothing but ints.
  template <class Ints>
  static Values of(const Ints& ints) {
    static_assert(std::has_unique_object_representations_v<Ints> && alignof(Ints) == alignof(int));
    Values values;
    values.data = &ints, values.count = sizeof ints / sizeof(int);
    return values;
  }
};

struct Instance {
  KernelTemplate kernel;
  const Types& types;
  Values values;
};

// One GPU, and the caller's stream on it.
class Launcher {
 public:
  // Throws if the instance cannot be compiled or loaded. The operator then turns to ATen.
  virtual void launch(const Instance& instance, const Grid& grid, const void* job) const = 0;
  virtual int largest_shared_bytes() const = 0;

 protected:
  ~Launcher() = default;
};

}  // namespace paddle_ops::cuda
