// The cpu backend: tuned kernels for float32, and for moving data of any type. What is left, such
// as integer arithmetic and sorting, runs on the reference backend's scalar kernels.
#pragma once

#include "backends/backend.h"
#include "base/cpu.h"

namespace twite {

// The name by which Winograd's convolution is turned off, as a pass is by its own.
inline constexpr const char* kWinogradOptimization = "winograd";

// `isa` must be built and supported.
const Backend& cpu_backend(Isa isa, bool winograd = true);

namespace cpu {
struct Kernels;
const Kernels& kernels_of(Isa isa);
}  // namespace cpu

}  // namespace twite
