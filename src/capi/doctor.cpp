#include <vector>

#include "capi/devices.h"
#include "capi/guard.h"
#include "capi/handles.h"
#include "doctor/diagnosis.h"

using namespace twite;
using namespace twite::capi;

static_assert(static_cast<int>(checkup::Health::kFails) == TWITE_HEALTH_FAILS);

struct twite_diagnosis {
  explicit twite_diagnosis(const ModelOptions& options)
      : findings(checkup::diagnose(options)), text(checkup::to_text(findings)) {
    for (const checkup::LeftOut& part : findings.left_out)
      parts.push_back({part.name, part.reason});
    devices.reserve(findings.verdicts.size());
    for (const checkup::Verdict& verdict : findings.verdicts) {
      if (verdict.device) devices.push_back(view_of(verdict.backend, *verdict.device));
      const bool works = verdict.health == checkup::Health::kWorks;
      checks.push_back({verdict.backend, static_cast<twite_backend_health>(verdict.health),
                        works ? nullptr : verdict.reason.c_str(),
                        works ? nullptr : verdict.cure.c_str(),
                        verdict.device ? &devices.back() : nullptr});
    }
    for (const twite_left_out_part& part : parts) part_pointers.push_back(&part);
    for (const twite_backend_check& check : checks) {
      (check.device != nullptr ? device_checks : backend_checks).push_back(&check);
    }
    info = {.ok = findings.ok ? 1 : 0,
            .version = findings.version,
            .platform = findings.platform.c_str(),
            .system = findings.system.c_str(),
            .page_bytes = findings.page_bytes,
            .cpu_feature_count = findings.cpu_features.size(),
            .cpu_features = findings.cpu_features.data(),
            .isa = findings.isa,
            .isa_cap = findings.isa_cap,
            .big_cores = findings.big_cores,
            .little_cores = findings.little_cores,
            .left_out_count = parts.size(),
            .left_out = part_pointers.data(),
            .backend_count = backend_checks.size(),
            .backends = backend_checks.data(),
            .text = text.c_str(),
            .device_count = device_checks.size(),
            .devices = device_checks.data()};
  }

  const checkup::Findings findings;
  const std::string text;
  std::vector<twite_left_out_part> parts;
  std::vector<const twite_left_out_part*> part_pointers;
  std::vector<twite_backend_check> checks;
  std::vector<twite_device> devices;
  std::vector<const twite_backend_check*> backend_checks;
  std::vector<const twite_backend_check*> device_checks;
  twite_diagnosis_info info{};
};

const char* twite_backend_health_name(twite_backend_health health) {
  const bool known = health >= 0 && health < std::ssize(checkup::kHealthNames);
  return known ? checkup::kHealthNames[health] : "unknown";
}

twite_status twite_doctor(twite_diagnosis** diagnosis) {
  return twite_doctor_with_options(nullptr, diagnosis);
}

twite_status twite_doctor_with_options(const twite_options* options, twite_diagnosis** diagnosis) {
  return guard([&] {
    result(diagnosis, "diagnosis");
    *diagnosis = new twite_diagnosis(options == nullptr ? ModelOptions() : options->model);
  });
}

void twite_diagnosis_destroy(twite_diagnosis* diagnosis) { delete diagnosis; }

twite_status twite_diagnosis_get_info(const twite_diagnosis* diagnosis,
                                      const twite_diagnosis_info** info) {
  return guard([&] {
    result(info, "info");
    *info = &need(diagnosis, "diagnosis").info;
  });
}
