// How a model is loaded.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backends/accelerator.h"

namespace twite {

// The values are those of twite_backend.
enum class BackendKind : uint8_t { kCpu, kReference, kVulkan, kNnapi, kAuto };
inline constexpr std::array kBackendNames = {"cpu", "reference", "vulkan", "nnapi", "auto"};

// twite.h explains the fields.
struct ModelOptions {
  int threads = 0;
  BackendKind backend = BackendKind::kCpu;
  Precision precision = Precision::kF32;
  bool strict = false;
  bool lazy = false;
  std::string data_folder;
  std::vector<std::string> disabled_optimizations;
  std::optional<uint64_t> seed;
  std::string signature;  // Empty for the file's default.
  std::string device;     // Empty for the best.
  std::optional<std::string> cache_folder;
  double driver_timeout = 30;
  std::span<const Driver> drivers = built_drivers();  // Tests have their own.
};

// With the defaults worked out.
int thread_count(const ModelOptions& options);
DeviceOptions device_options(const ModelOptions& options);

}  // namespace twite
