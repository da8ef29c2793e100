// The cpu backend: tuned kernels for float32, and for moving data of any type. What is left, such
// as integer arithmetic and sorting, runs on the reference backend's scalar kernels.
#pragma once

#include "backends/backend.h"
#include "base/cpu.h"

namespace twite {

// What a caller can turn off by name, as with a pass. Kernels ask CompileContext::is_off().
inline constexpr const char* kWinogradOptimization = "winograd";
inline constexpr const char* kPairsOptimization = "paired_products";
inline constexpr const char* kSevenBitsOptimization = "seven_bit_weights";
inline constexpr const char* kColumnsOptimization = "depthwise_columns";
inline constexpr const char* kConcatOptimization = "concat_in_place";
inline constexpr const char* kStripsOptimization = "strips";
inline constexpr std::array kCpuOptimizations = {
    kWinogradOptimization, kPairsOptimization,  kSevenBitsOptimization,
    kColumnsOptimization,  kConcatOptimization, kStripsOptimization,
};

// `isa` must be built and supported.
const Backend& cpu_backend(Isa isa);

namespace cpu {
struct Kernels;
const Kernels& kernels_of(Isa isa);
}  // namespace cpu

}  // namespace twite
