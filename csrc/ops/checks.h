// Argument checks that serve real tensors (Int = int64_t) and traced ones (Int = c10::SymInt)
// alike, so that eager and compiled code give the same errors.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/Tensor.h>
#include <c10/util/safe_numerics.h>

#include <optional>
#include <string>

namespace paddle_ops {

template <class Int>
using Shape = c10::SmallVector<Int, 8>;

inline bool is_16_bit(const at::Tensor& x) {
  return x.scalar_type() == at::kHalf || x.scalar_type() == at::kBFloat16;
}
// References and derivatives take 16-bit floats in float32.
inline at::Tensor at_least_single(const at::Tensor& x) {
  return is_16_bit(x) ? x.to(at::kFloat) : x;
}

// A traced size that depends on data is taken not to be 1, and asserted to agree when the graph
// runs. A SymInt that is not on the heap is a plain number, which needs no call into torch.
inline bool is_one(int64_t size) { return size == 1; }
inline bool is_one(const c10::SymInt& size) {
  if (!size.is_heap_allocated()) return size.as_int_unchecked() == 1;
  return TORCH_GUARD_OR_FALSE(size.sym_eq(1));
}
inline bool agree(int64_t a, int64_t b) { return a == b; }
inline bool agree(const c10::SymInt& a, const c10::SymInt& b) {
  if (!a.is_heap_allocated() && !b.is_heap_allocated())
    return a.as_int_unchecked() == b.as_int_unchecked();
  return a.sym_eq(b).expect_true(__FILE__, __LINE__);
}

template <class Int>
std::optional<Int> broadcast(const Int& a, const Int& b) {
  if (is_one(a)) return b;
  if (is_one(b) || agree(a, b)) return a;
  return std::nullopt;
}

// False for traced shapes that are not known to be equal.
inline bool is_same_shape(c10::SymIntArrayRef a, c10::SymIntArrayRef b) {
  const auto same = [](const c10::SymInt& i, const c10::SymInt& j) {
    return TORCH_GUARD_OR_FALSE(i.sym_eq(j));
  };
  // From the last axis, so that a difference there saves a guard on the batch size.
  return std::equal(a.rbegin(), a.rend(), b.rbegin(), b.rend(), same);
}

// "float32", as Python spells it.
inline std::string dtype_name(at::ScalarType type) {
  return std::string(c10::getDtypeNames(type).first);
}

// For real tensors, before a kernel reads them. FSDP, for one, frees the storage of live tensors.
inline void check_storage(const char* op, const at::Tensor& tensor) {
  if (tensor.numel() == 0 || !tensor.has_storage()) return;
  const size_t needed = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
  TORCH_CHECK_VALUE(needed <= tensor.storage().nbytes(), op, ": an operand of shape ",
                    tensor.sizes(), " needs ", needed, " bytes, but its storage has only ",
                    tensor.storage().nbytes(), "; was it freed or resized?");
}

inline void check_dense(const char* op, const char* name, const at::Tensor& tensor) {
  TORCH_CHECK_TYPE(tensor.defined(), op, ": ", name, " must be a tensor, not None");
  TORCH_CHECK_TYPE(tensor.layout() == at::kStrided && !tensor.is_nested(), op, ": ", name,
                   " must be a dense tensor, but it is ",
                   tensor.is_nested() ? "nested" : c10::str(tensor.layout()));
  // Composite operators hand their arguments to ATen, which would crash.
  if (!at::isTensorSubclassLike(tensor)) check_storage(op, tensor);
}

// The product of the sizes of a problem's axes, which expanded operands can make overflow.
inline int64_t count_steps(const char* op, at::IntArrayRef sizes) {
  uint64_t steps = 0;
  TORCH_CHECK_VALUE(!c10::safe_multiplies_u64(sizes, &steps) && steps < uint64_t{1} << 60, op,
                    ": axes of sizes ", sizes, " are too many steps to count");
  return steps;
}

inline void check_same_device(const char* op, const char* a_name, const at::Tensor& a,
                              const char* b_name, const at::Tensor& b) {
  TORCH_CHECK_VALUE(a.device() == b.device(), op, ": ", a_name, " is on ", a.device(), " but ",
                    b_name, " is on ", b.device(), "; move one of them with .to()");
}

// Checks a gradient or tangent against the tensor that it belongs to, which is on the device of x.
inline void check_companion(const char* op, const char* name, const at::Tensor& tensor,
                            c10::SymIntArrayRef shape, at::ScalarType type, const at::Tensor& x) {
  check_dense(op, name, tensor);
  check_same_device(op, "x", x, name, tensor);
  const auto actual = tensor.sym_sizes();
  const auto same = [](const c10::SymInt& a, const c10::SymInt& b) { return agree(a, b); };
  TORCH_CHECK_VALUE(std::equal(actual.begin(), actual.end(), shape.begin(), shape.end(), same), op,
                    ": ", name, " must have shape ", shape, ", but has ", actual);
  TORCH_CHECK_TYPE(tensor.scalar_type() == type, op, ": ", name, " must be ", dtype_name(type),
                   ", but is ", dtype_name(tensor.scalar_type()));
}

}  // namespace paddle_ops
