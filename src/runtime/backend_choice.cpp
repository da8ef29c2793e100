#include "runtime/backend_choice.h"

#include <algorithm>

#include "backends/cpu/cpu.h"
#include "backends/cpu/half_product/half_product.h"
#include "backends/reference/reference.h"
#include "base/cpu.h"

namespace twite {
namespace {

const Driver* named_driver(const ModelOptions& options) {
  const std::string_view name = kBackendNames[static_cast<size_t>(options.backend)];
  for (const Driver& driver : options.drivers) {
    if (name == driver.name) return &driver;
  }
  return nullptr;
}

// Why the cpu backend computes in float32 although less was asked for. Empty if it does not.
std::string precision_fallback(const ModelOptions& options) {
  if (options.precision == Precision::kF32) return {};
  const Isa isa = default_isa();
  const Precision present = cpu::half_precision(isa);
  if (options.precision == present) return {};
  const auto name = [](Precision each) { return kPrecisionNames[static_cast<size_t>(each)]; };
  std::string reason = str("the cpu backend has no ", name(options.precision),
                           " arithmetic on this processor (", isa_name(isa));
  reason += present == Precision::kF32 ? ")" : str(", where it has ", name(present), ')');
  if (options.strict)
    fail(Code::kUnsupported, reason, "; change the precision, or turn strict off");
  return reason;
}

}  // namespace

DeviceInfo pick_device(const Driver& driver, const std::vector<DeviceInfo>& devices,
                       const std::string& wanted) {
  const DeviceInfo* hardware = nullptr;
  const DeviceInfo* software = nullptr;
  for (const DeviceInfo& device : devices) {
    if (!wanted.empty() && device.name == wanted) return device;
    const DeviceInfo*& best = device.kind == DeviceKind::kSoftware ? software : hardware;
    if (best == nullptr && answers_to(device, wanted)) best = &device;
  }
  if (hardware != nullptr) return *hardware;
  if (software != nullptr && driver.settles_for_software) return *software;
  throw DeviceFault{str("the ", driver.name, " backend has no ",
                        wanted.empty() ? "accelerator" : str("device ", quote(wanted)), "; it has ",
                        join(devices, ", "))};
}

bool answers_to(const DeviceInfo& device, std::string_view wanted) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter | 32 : letter;
  };
  return wanted.empty() || !std::ranges::search(device.name, wanted, {}, lower, lower).empty();
}

void append(std::string& out, const DeviceInfo& device) {
  out += str(printable(device.name), " (", kDeviceKindNames[static_cast<size_t>(device.kind)], ')');
}

std::string permit_fallback(const ModelOptions& options, std::string reason) {
  if (options.strict) fail(Code::kUnsupported, reason, "; use the cpu backend, or turn strict off");
  return reason;
}

BackendChoice host_backend(const ModelOptions& options) {
  // The oracle runs the graph as it was imported, so that it checks the passes too.
  if (options.backend == BackendKind::kReference) return {&reference_backend(), false};
  return {.backend = &cpu_backend(default_isa()), .precision = options.precision};
}

BackendChoice choose_backend(const ModelOptions& options, const Cancellation& cancellation) {
  BackendChoice choice = host_backend(options);
  const Driver* driver = named_driver(options);
  process::watch_forks();
  if (options.backend <= BackendKind::kReference && !options.device.empty()) {
    fail(Code::kInvalidArgument, "the device ", quote(options.device), " is named, but the ",
         choice.backend->name(), " backend has none; choose vulkan, nnapi or auto");
  }
  if (options.backend == BackendKind::kCpu) choice.fallback = precision_fallback(options);
  if (driver == nullptr) return choice;
  try {
    const DeviceOptions wishes = device_options(options);
    const DeviceInfo device =
        pick_device(*driver, driver->devices(wishes, cancellation), options.device);
    choice.offload = {driver->name, device, driver->open(device, wishes, cancellation),
                      options.strict};
  } catch (DeviceFault& fault) {
    choice.fallback = permit_fallback(options, std::move(fault.reason));
  }
  return choice;
}

BackendChoice choose_training_backend(const ModelOptions& options) {
  BackendChoice choice = host_backend(options);
  choice.precision =
      Precision::kF32;  // Frozen layers too, so that gradients are those of the model.
  if (const Driver* driver = named_driver(options)) {
    choice.fallback =
        permit_fallback(options, str("the ", driver->name, " backend does not train"));
  } else if (options.backend == BackendKind::kAuto) {
    choice.fallback = "no accelerator trains";
  }
  return choice;
}

}  // namespace twite
