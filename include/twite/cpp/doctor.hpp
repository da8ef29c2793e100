// What Twite finds on this device, for a bug report. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_DOCTOR_HPP
#define TWITE_CPP_DOCTOR_HPP

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "../c/doctor.h"
#include "core.hpp"
#include "model.hpp"

namespace twite {
inline namespace v1 {

enum class BackendHealth : twite_backend_health {
  kWorks = TWITE_HEALTH_WORKS,
  kAbsent = TWITE_HEALTH_ABSENT,
  kFails = TWITE_HEALTH_FAILS,
};

inline const char* name_of(BackendHealth health) {
  return twite_backend_health_name(static_cast<twite_backend_health>(health));
}

struct BackendCheck {
  std::string name;
  BackendHealth health = BackendHealth::kAbsent;
  std::optional<std::string> reason;  // Neither is there if it works.
  std::optional<std::string> cure;
  std::optional<Device> device;  // Not in the check of a backend as a whole.
};

struct LeftOutPart {
  std::string name;
  std::string reason;
};

// twite_diagnosis_info explains the fields.
struct Diagnosis {
  bool ok = false;
  std::string version;
  std::string platform;
  std::string system;
  uint64_t page_bytes = 0;
  std::vector<std::string> cpu_features;
  std::optional<std::string> isa;
  std::optional<std::string> isa_cap;
  int big_cores = 0;
  int little_cores = 0;
  std::vector<LeftOutPart> left_out;
  std::vector<BackendCheck> backends;
  std::string text;
  std::vector<BackendCheck> devices;
};

namespace detail {

inline std::vector<BackendCheck> copy_checks(const twite_backend_check* const* checks,
                                             size_t count) {
  std::vector<BackendCheck> copies;
  for (const twite_backend_check* each : Span(checks, count)) {
    copies.push_back({each->name, static_cast<BackendHealth>(each->health),
                      optional_text(each->reason), optional_text(each->cure),
                      optional_device(each->device)});
  }
  return copies;
}

}  // namespace detail

// Looks at the device and runs each backend. What is wrong is in the result, and is not thrown.
// `driver_timeout` is as in Options.
inline Diagnosis doctor(std::optional<double> driver_timeout = std::nullopt) {
  Options options;
  options.driver_timeout = driver_timeout;
  twite_diagnosis* made = nullptr;
  detail::check(twite_doctor_with_options(detail::make_options(options).get(), &made));
  const detail::Owned<twite_diagnosis> handle(made, twite_diagnosis_destroy);
  const twite_diagnosis_info* info = nullptr;
  detail::check(twite_diagnosis_get_info(handle.get(), &info));
  Diagnosis copy;
  copy.ok = info->ok != 0;
  copy.version = info->version;
  copy.platform = info->platform;
  copy.system = info->system;
  copy.page_bytes = info->page_bytes;
  copy.cpu_features.assign(info->cpu_features, info->cpu_features + info->cpu_feature_count);
  copy.isa = detail::optional_text(info->isa);
  copy.isa_cap = detail::optional_text(info->isa_cap);
  copy.big_cores = info->big_cores;
  copy.little_cores = info->little_cores;
  for (const twite_left_out_part* part : Span(info->left_out, info->left_out_count)) {
    copy.left_out.push_back({part->name, part->reason});
  }
  copy.backends = detail::copy_checks(info->backends, info->backend_count);
  copy.devices = detail::copy_checks(info->devices, info->device_count);
  copy.text = info->text;
  return copy;
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_DOCTOR_HPP
