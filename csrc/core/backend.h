// The border between the operators, which know torch, and the kernels, which do not.
//
// A family is a set of kernels that are compiled together. It exports one table of functions, under
// its own name. A CPU library holds one family, for one instruction set and some dtypes; a CUDA
// library holds every family. `backend` is the instruction set's name, or "cuda".
#pragma once

#include "core/dtype.h"
#include "core/runtime.h"

// PADDLE_OPS_FAMILY(map::Kernels, map){"cuda", run}; defines the symbol paddle_ops_map.
#define PADDLE_OPS_FAMILY(Table, name) \
  extern "C" __attribute__((visibility("default"))) const ::paddle_ops::Table paddle_ops_##name

namespace paddle_ops::contraction {

struct Job;

struct Kernels {
  const char* backend;
  void (*run)(const Job&, const Runtime&);
};

}  // namespace paddle_ops::contraction

namespace paddle_ops::map {

struct Job;

struct Kernels {
  const char* backend;
  // With the functor at this place in math/map/elementwise.h, or with its gradient.
  void (*run)(int place, bool gradient, const Job&, const Runtime&);
};

}  // namespace paddle_ops::map

namespace paddle_ops::linalg {

struct Job;
struct AtenJob;
struct BatchJob;

// Every family in linalg but lu.
struct Kernels {
  const char* backend;
  void (*run)(const BatchJob&, const Runtime&);
};

struct LuKernels {
  const char* backend;
  void (*run)(const Job&, const Runtime&);
  int64_t (*largest_matrix)(DType, const Runtime&);  // that `run` can take
  // Null where ATen's own operators do as well.
  void (*before_aten_lu)(const AtenJob&, const Runtime&);
  void (*after_aten_lu)(const AtenJob&, const Runtime&);
};

}  // namespace paddle_ops::linalg
