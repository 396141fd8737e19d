// The order in which to multiply the operands of an einsum, two at a time.
#pragma once

#include <cstdint>
#include <vector>

namespace paddle_ops::contraction {

using Labels = uint64_t;  // a bit for each axis of the einsum

// The operands are numbered from 0, and each step's result gets the next number.
struct Step {
  int x, y;
  Labels kept;  // the axes of its result; the others are summed
};

class Network {
 public:
  // `operands` holds the axes along which each one varies.
  Network(std::vector<Labels> operands, Labels output);

  // A term's axes. One that nothing else has is left out, since it is better summed beforehand.
  Labels axes_of(int term) const { return terms_[term]; }
  // The terms that are yet to be multiplied, oldest first.
  const std::vector<int>& waiting() const { return waiting_; }
  const std::vector<Step>& steps() const { return steps_; }

  void multiply(int x, int y);
  // Takes all the remaining steps, in the order that does the least work for these axis lengths.
  void finish_cheaply(const std::vector<double>& lengths);

 private:
  Labels needed_without(int x, int y) const;

  std::vector<Labels> terms_;
  Labels output_;
  std::vector<int> waiting_;
  std::vector<Step> steps_;
};

}  // namespace paddle_ops::contraction
