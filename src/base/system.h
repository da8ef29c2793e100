// What the operating system says about itself and the processor, for the doctor's report.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace twite::os {

// What the library was built for: "android-arm64-v8a", "linux-x86_64".
std::string platform_name();

// What it runs on: "Linux 6.1.0, glibc 2.36". It holds no text that a person may have chosen, such
// as the host's name or the suffix of a kernel's release.
std::string system_name();

// The cores that the process may use, and that big_cores() leaves out.
int little_core_count();

// Those that matter to kernels and that a program may use, as /proc/cpuinfo spells them.
std::vector<const char*> cpu_features();

}  // namespace twite::os
