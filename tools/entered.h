// Forced into every file of an x86-64 kernel library that is compiled with `-pg -mfentry`. Each
// function then marks its own offset in this table when it is entered. See census.py.
#pragma once

extern "C" {
__attribute__((weak, used, visibility("default"))) unsigned char paddle_ops_entered[1 << 23];
}

asm(R"(
.pushsection .text.__fentry__, "axG", @progbits, __fentry__, comdat
.weak __fentry__
.hidden __fentry__
__fentry__:
  push %rax
  push %rcx
  mov 16(%rsp), %rax
  lea __ehdr_start(%rip), %rcx
  sub %rcx, %rax
  add paddle_ops_entered@GOTPCREL(%rip), %rax
  movb $1, (%rax)
  pop %rcx
  pop %rax
  ret
.popsection
)");
