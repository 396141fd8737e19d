#include "cpu/linalg/lu/kernels.h"
#include "core/visit.h"

#include "core/backend.h"
#include "cpu/simd/vec.h"
#include "cpu/workers.h"
#include "math/linalg/careful_lu.h"

namespace paddle_ops::cpu {
namespace {

using namespace linalg;

struct OneThread {
  static constexpr int group = 0, groups = 1, lane = 0, lanes = 1;
  void sync() const {}
  void sync_lanes() const {}
  bool any(bool flag) const { return flag; }
  template <class Number, class Combine>
  Number across_lanes(Number value, Combine) const {
    return value;
  }
  template <class D>
  D divide(D value, D by, D) const {
    return divided(value, by);
  }
};

template <class A>
void run_carefully(const Job& job, int64_t matrix, int64_t offset, const Runtime& runtime) {
  using Careful = CarefulFactorization<A, OneThread>;
  Workspace<char, kMatrixStackBytes> space(runtime, Careful::bytes(job.plan.n));
  const Matrices<A> matrices(job);
  Careful(matrices, space.data(), {}).run(matrix, offset);
}

}  // namespace

void factorize(const Job& job, const Runtime& runtime) {
  (job.plan.kernel == Kernel::small ? factorize_small : factorize_by_rows)(job, runtime);
}

void factorize_carefully(const Job& job, int64_t matrix, int64_t offset, const Runtime& runtime) {
  visit_inexact(job.plan.dtype, [&](auto element) {
    run_carefully<Acc<decltype(element)>>(job, matrix, offset, runtime);
  });
}

PADDLE_OPS_FAMILY(linalg::LuKernels, lu){
    isa::kName, factorize, [](DType, const Runtime&) { return kLargestMatrix; }, nullptr, nullptr};

}  // namespace paddle_ops::cpu
