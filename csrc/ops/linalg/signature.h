// The shapes and dtypes of a linalg operator, written as for a NumPy gufunc: "(n,n),(n,k)->(n,k)".
//
// Each pair of brackets names the last axes of one tensor, its core axes. The axes before those are
// the batch, along which the inputs broadcast. Every tensor has the dtype of the first input,
// unless its brackets are followed by ":real", ":bool" or ":any". A result written
// "[2]()" has an axis of 2 in front of its batch.
#pragma once

#include "ops/autograd/derivative.h"
#include "ops/checks.h"

namespace paddle_ops::linalg {

// What the first input may be: any float or complex dtype, or one of 32 bits or more.
enum class Dtypes { with_16_bits, from_32_bits };

using Inputs = c10::SmallVector<at::Tensor, 4>;

class Signature {
 public:
  struct Term {
    std::string axes, dtype;
    int64_t stacked = 0;  // the size of an axis in front of the batch; 0 for none
  };

  // What checked inputs say of the axes.
  struct Sizes {
    Shape<c10::SymInt> batch;
    c10::SmallVector<std::pair<char, c10::SymInt>, 3> core;

    const c10::SymInt* find(char axis) const;
    Shape<c10::SymInt> shape_of(const Term& term) const;
  };

  // The schema gives the inputs' names.
  Signature(std::string_view text, Dtypes dtypes, const c10::FunctionSchema& schema);
  // For a composite, whose errors should name its own arguments.
  Signature(std::string_view text, Dtypes dtypes, std::vector<std::string> names);

  Sizes check(const char* op, at::TensorList inputs) const;

  // Replaces each input with a view that has the whole batch.
  void expand(Inputs& inputs, const Sizes& sizes) const;

  // Dense and uninitialised, on the device of the first input, which may be a traced tensor.
  Tensors new_results(const at::Tensor& first, const Sizes& sizes) const;

  const std::vector<Term>& inputs() const { return inputs_; }
  const std::vector<Term>& results() const { return results_; }

 private:
  void check_dtype(const char* op, size_t i, at::TensorList inputs) const;
  void check_core(const char* op, size_t i, const at::Tensor& input, Sizes& sizes) const;
  void check_batch(const char* op, size_t i, const at::Tensor& input, Sizes& sizes) const;

  std::vector<Term> inputs_, results_;
  std::vector<std::string> names_;
  Dtypes dtypes_;
};

}  // namespace paddle_ops::linalg
