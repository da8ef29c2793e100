// The doctor's report. twite/c/doctor.h explains the fields.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/options.h"

// Not named `doctor`, which is the public C++ header's function.
namespace twite::checkup {

// The values are those of twite_backend_health.
enum class Health : uint8_t { kWorks, kAbsent, kFails };
inline constexpr const char* kHealthNames[] = {"works", "absent", "fails"};

struct Verdict {
  const char* backend = "";
  Health health = Health::kWorks;
  std::string reason;
  std::string cure;
  std::optional<DeviceInfo> device;  // None for a backend as a whole.
};

struct LeftOut {
  const char* name;
  const char* reason;
};

struct Findings {
  bool ok = false;
  const char* version = "";
  std::string platform;
  std::string system;
  uint64_t page_bytes = 0;
  std::vector<const char*> cpu_features;
  const char* isa = nullptr;
  const char* isa_cap = nullptr;
  int big_cores = 0;
  int little_cores = 0;
  std::vector<LeftOut> left_out;
  std::vector<Verdict> verdicts;  // Each backend's, followed by those of its devices.
};

// Uses the options' drivers and their timeout.
Findings diagnose(const ModelOptions& options);
std::string to_text(const Findings& findings);

// What the build's configuration recorded with twite_leave_out.
std::vector<LeftOut> left_out_parts();

}  // namespace twite::checkup
