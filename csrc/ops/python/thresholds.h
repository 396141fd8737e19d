// Reading and changing the thresholds from Python.
#pragma once

#include <pybind11/stl.h>

#include <map>

#include "ops/thresholds.h"

namespace paddle_ops {

inline Limits& limits_named(const std::string& device) {
  return limits_for(c10::Device(device).type());
}

inline void bind_thresholds(pybind11::module_& module) {
  module.def("limits", [](const std::string& device) {
    std::map<std::string, int64_t> values;
    for (const auto& [name, member] : kLimitNames) values[name] = limits_named(device).*member;
    return values;
  });
  module.def("set_limits",
             [](const std::string& device, const std::map<std::string, int64_t>& values) {
               for (const auto& [name, member] : kLimitNames)
                 if (values.count(name)) limits_named(device).*member = values.at(name);
             });
}

}  // namespace paddle_ops
