// Calling the most used operators from Python without torch.ops, which takes longer to parse its
// arguments than a small product takes. These enter the same dispatcher, so dispatch modes,
// transforms and the profiler still see the operator. Each returns None for a call that
// __torch_function__ or the full parser should see.
#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/ScalarOps.h>
#include <torch/csrc/autograd/python_variable.h>

#include "ops/contraction/operator.h"
#include "ops/map/elementwise.h"
#include "ops/python/bindings.h"

namespace paddle_ops::python {
namespace {

using at::Tensor;

template <class... Values>
PyObject* call_without_gil(const Operator& op, const Values&... values) {
  c10::Stack results;
  {
    const py::gil_scoped_release released;
    results = op.call_boxed(values...);
  }
  return THPVariable_Wrap(std::move(results[0]).toTensor());
}

// (x, y, trans_x, trans_y)
PyObject* matmul_v2(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  if (count != 4 || !THPVariable_CheckExact(arguments[0]) ||
      !THPVariable_CheckExact(arguments[1]) || !PyBool_Check(arguments[2]) ||
      !PyBool_Check(arguments[3]) || at::impl::torch_function_mode_enabled())
    Py_RETURN_NONE;
  return call_without_gil(contraction::kMatmulV2, THPVariable_Unpack(arguments[0]),
                          THPVariable_Unpack(arguments[1]), arguments[2] == Py_True,
                          arguments[3] == Py_True);
  END_HANDLE_TH_ERRORS
}

// A Python number beside a float tensor with axes is a 0-D tensor that cannot change the dtype.
std::optional<Tensor> plain_operand(PyObject* object, PyObject* other) {
  if (THPVariable_CheckExact(object)) return THPVariable_Unpack(object);
  if (!THPVariable_CheckExact(other) || !(PyFloat_CheckExact(object) || PyLong_CheckExact(object)))
    return std::nullopt;
  const Tensor& partner = THPVariable_Unpack(other);
  if (!partner.is_floating_point() || partner.dim() == 0) return std::nullopt;
  const double value = PyFloat_AsDouble(object);
  if (PyErr_Occurred()) throw python_error();
  return at::detail::scalar_tensor_static(value, at::kDouble, at::kCPU);
}

// (the operator's place in the table of elementwise operators, x, y, axis)
PyObject* elementwise_op(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  if (count != 4 || !PyLong_CheckExact(arguments[3]) || at::impl::torch_function_mode_enabled())
    Py_RETURN_NONE;
  static const auto ops = [] {
    std::vector<const Operator*> found;
    for (const auto& op : elementwise::declarations()) {
      const bool is_binary = op.inputs.size() == 2 && op.outputs == 1;
      found.push_back(is_binary ? &find_operator(op.schema_name()) : nullptr);
    }
    return found;
  }();
  const Operator* op = ops.at(py::cast<size_t>(arguments[0]));
  const auto x = plain_operand(arguments[1], arguments[2]),
             y = plain_operand(arguments[2], arguments[1]);
  int overflow = 0;
  const int64_t axis = PyLong_AsLongLongAndOverflow(arguments[3], &overflow);
  if (!op || !x || !y || overflow) Py_RETURN_NONE;
  return call_without_gil(*op, *x, *y, axis);
  END_HANDLE_TH_ERRORS
}

template <class Function>
PyMethodDef fast_call(const char* name, Function function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

PyMethodDef short_cuts[] = {fast_call("matmul_v2", matmul_v2),
                            fast_call("elementwise", elementwise_op),
                            {nullptr, nullptr, 0, nullptr}};

}  // namespace

void bind_short_cuts(py::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), short_cuts)) throw py::error_already_set();
  module.def("elementwise_names", [] {
    std::vector<std::string> names;
    for (const auto& op : elementwise::declarations()) names.push_back(op.schema_name());
    return names;
  });
}

}  // namespace paddle_ops::python
