// The matrices that an algorithm works on. math/linalg/team.h describes algorithms.
#pragma once

#include "core/inline.h"
#include "plan/linalg/batch.h"

namespace paddle_ops::linalg {

constexpr int kMostSlots = 9;

// A row's number must fit the last bits of a pivot's key.
constexpr int kMostPivots = 64;

// The entries of an input that an algorithm reads. A triangle includes the diagonal.
enum class Part { whole, lower, upper };

struct Slot {
  int rows = 0, columns = 0;
  Part part = Part::whole;
  bool is_read_only = false;  // so problems that share the input may share one copy of it
  int spare_rows = 0;         // the last ones, which are not in the result

  PADDLE_OPS_INLINE constexpr bool reads(int i, int j) const {
    return part == Part::whole || (part == Part::lower ? j <= i : j >= i);
  }
};

// The numbers that one problem works on.
template <class Algorithm>
constexpr int64_t numbers_in(const Form& form) {
  int64_t numbers = 0;
  for (int i = 0; i < Algorithm::kSlots; ++i)
    numbers += int64_t{Algorithm::slot(form, i).rows} * Algorithm::slot(form, i).columns;
  return numbers;
}

}  // namespace paddle_ops::linalg
