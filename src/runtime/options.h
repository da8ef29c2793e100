// How a model is loaded, and the backend that follows from that.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace twite {

// The values are those of twite_backend and twite_precision.
enum class BackendKind : uint8_t { kCpu, kReference, kVulkan, kNnapi, kAuto };
enum class Precision : uint8_t { kF32, kF16, kBF16 };
inline constexpr std::array kBackendNames = {"cpu", "reference", "vulkan", "nnapi", "auto"};
inline constexpr std::array kPrecisionNames = {"f32", "f16", "bf16"};

// twite.h explains the fields.
struct ModelOptions {
  int threads = 0;
  BackendKind backend = BackendKind::kCpu;
  Precision precision = Precision::kF32;  // A permission, of which no backend makes use so far.
  bool strict = false;
  bool lazy = false;
  std::string data_folder;
  std::vector<std::string> disabled_optimizations;
  std::optional<uint64_t> seed;
  std::string signature;  // Empty for the file's default.
};

// With the default worked out.
int thread_count(const ModelOptions& options);

struct BackendChoice {
  const Backend* backend = nullptr;
  bool optimizes = true;
  std::string fallback;  // Why it is not the one that was asked for. Empty if it is.
};

// Fails with kUnsupported where the options are strict and there would be a fallback.
BackendChoice choose_backend(const ModelOptions& options);

}  // namespace twite
