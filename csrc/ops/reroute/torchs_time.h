// Where the time goes that a program still spends in ATen's operators.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace paddle_ops::reroute {

struct Spent {
  int64_t calls = 0;
  double seconds = 0;
};

// Times the outermost ATen calls of all threads from now on, apart from those that reach a kernel
// of ours. `wait` returns when the device is idle, and may be empty.
void start_timing_torch(std::function<void()> wait);
std::map<std::string, Spent> time_in_torch();

}  // namespace paddle_ops::reroute
