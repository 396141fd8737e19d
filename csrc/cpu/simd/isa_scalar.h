// The portable instruction set: vectors of one lane.
#pragma once

namespace paddle_ops::cpu::isa {

constexpr const char* kName = "scalar";
constexpr int kVectorBytes = 0;
constexpr int kRegisters = 16;

// What a wider instruction set supplies; isa_avx2.h says what each does.
struct Simd;

}  // namespace paddle_ops::cpu::isa
