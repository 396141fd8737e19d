// Linear systems, below autograd. P.linalg's operators and the stand-ins for
// torch's both come here.
#pragma once

#include "math/linalg/solve.h"
#include "ops/linalg/batch.h"

namespace paddle_ops::linalg {

inline const Driven kSolver = Driven::of<Solve>("solve");

// The inputs of math/linalg/solve.h, expanded to one batch. None is empty.
struct System {
  int kind;
  Failure failure;
  at::Tensor a, b, pivots = {};
  int extra = Solve::kNothing;
  at::Tensor x = {};
};

// Whether our kernels take a's matrices, with any number of right-hand sides.
bool solver_takes(const at::Tensor& a);

// `second` gets the gradient or the muted solution, if the system asks for either. The results may
// have any strides. False if our kernels do not take the system.
bool solve_into(const char* op, System system, const at::Tensor& out,
                const at::Tensor& second = {});

// The solution by ATen's operators, with the same failures, for any of the kinds that need no
// pivots. The first can be traced. The second factorises a shared matrix only once.
at::Tensor solve_for_tracing(const System& system);
at::Tensor solve_with_aten(System system);

}  // namespace paddle_ops::linalg
