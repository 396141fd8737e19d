#include "plan/backend.h"

#include "cpu/broadcast.h"
#include "cpu/contraction.h"
#include "cpu/factorization.h"
#include "cpu/vec.h"

const paddle_ops::Backend* paddle_ops_backend() {
  using namespace paddle_ops;
  static const Backend backend{cpu::isa::kName,
                               cpu::contract,
                               cpu::map_elementwise,
                               cpu::factorize,
                               [](DType, const Runtime&) { return cpu::kLargestMatrix; },
                               cpu::zero_products,
                               cpu::change_cofactors,
                               nullptr,
                               nullptr};
  return &backend;
}
