// Tests one library of CPU kernels, which must be for the instruction set named on the command
// line.
#include "core/visit.h"
#include "harness.h"

int main(int count, char** arguments) {
  using namespace paddle_ops;
  using namespace tests;
  const std::string isa = paddle_ops_contraction.backend;
  if (count != 2 || isa != arguments[1])
    return std::printf("these kernels are for %s\n", isa.c_str()), 2;
  for (const bool at_end : {false, true}) {
    guard_at_end = at_end;
    for (int i = 0; i <= static_cast<int>(DType::complex128); ++i) {
      if (!(PADDLE_OPS_DTYPES >> i & 1)) continue;
      const DType dtype{i};
      test_contractions(dtype), test_factorizations(dtype), test_systems(dtype);
      test_spectra(dtype), test_maps(dtype);
    }
  }
  std::printf("%s: %d checks, %d failed\n", isa.c_str(), checks, failures);
  return failures != 0;
}
