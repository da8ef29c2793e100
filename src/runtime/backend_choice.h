// The backend and the device that follow from a model's options.
#pragma once

#include <memory>
#include <string>

#include "base/process.h"
#include "runtime/options.h"

namespace twite {

// An accelerator, for as much of each graph as it takes.
struct Offload {
  const char* backend = "";
  DeviceInfo device;
  std::shared_ptr<const Accelerator> accelerator;
  bool strict = false;         // Whether a node that it leaves is an error.
  int forks = process::forks;  // The child of a later fork cannot use it.
};

struct BackendChoice {
  const Backend* backend = nullptr;  // The one on the CPU.
  bool optimizes = true;
  std::optional<Offload> offload;
  std::string
      fallback;  // Why there is no offload, or no 16-bit arithmetic, although it was asked for.
  Precision precision = Precision::kF32;  // The least for `backend`.
};

// `cpu` or `reference`, whatever else the options ask for.
BackendChoice host_backend(const ModelOptions& options);

// With the accelerator that the options name. Where that is absent and the options are strict,
// these two fail with kUnsupported. So does the first, where `cpu` is named and lacks the
// precision.
BackendChoice choose_backend(const ModelOptions& options, const Cancellation& cancellation);
BackendChoice choose_training_backend(const ModelOptions& options);

// Gives the reason back, or fails with it if the options are strict.
std::string permit_fallback(const ModelOptions& options, std::string reason);

// The best that answers to `wanted`. A software device is chosen by its whole name, or for want of
// any other if the driver settles for it. Throws DeviceFault if there is none.
DeviceInfo pick_device(const Driver& driver, const std::vector<DeviceInfo>& devices,
                       const std::string& wanted);

// Whether `wanted` is empty, or a part of the device's name in any case of its letters.
bool answers_to(const DeviceInfo& device, std::string_view wanted);

// Adreno (TM) 740 (gpu)
void append(std::string& out, const DeviceInfo& device);

}  // namespace twite
