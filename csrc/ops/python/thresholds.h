// Reading and changing the thresholds from Python.
#pragma once

#include <pybind11/stl.h>

#include <map>

#include "ops/thresholds.h"

namespace paddle_ops {

inline std::map<std::string, int64_t*> thresholds_by_name(const std::string& device) {
  DeviceThresholds& all = stored_thresholds(c10::Device(device));
  std::map<std::string, int64_t*> members;
  for (const auto* set :
       {&all.hardware.by_name, &all.contraction.by_name, &all.linalg.by_name, &all.map.by_name})
    members.insert(set->begin(), set->end());
  return members;
}

inline void bind_thresholds(pybind11::module_& module) {
  module.def("limits", [](const std::string& device) {
    std::map<std::string, int64_t> values;
    for (const auto& [name, member] : thresholds_by_name(device)) values[name] = *member;
    return values;
  });
  module.def("set_limits",
             [](const std::string& device, const std::map<std::string, int64_t>& values) {
               const auto members = thresholds_by_name(device);
               for (const auto& [name, value] : values) *members.at(name) = value;
             });
  // It must be the one whose kernels will run, since some of those need vectors.
  module.def("plan_for_instruction_set", [](const std::string& name) {
    const std::map<std::string, int> vector_bytes{
        {"scalar", 0}, {"neon", 16}, {"avx2", 32}, {"avx512", 64}};
    stored_thresholds(c10::kCPU).hardware.vector_bytes = vector_bytes.at(name);
  });
}

}  // namespace paddle_ops
