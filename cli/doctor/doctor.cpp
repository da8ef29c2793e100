// What twite doctor prints, as text and as JSON.

#include "doctor/doctor.h"

#include "doctor/examination.h"
#include "doctor/names.h"
#include "json_values.h"
#include "placement.h"
#include "system.h"

namespace twite::cli {
namespace {

Json text_or_null(const std::optional<std::string>& text) {
  return text && !text->empty() ? Json(*text) : Json();
}

Json to_json(const std::vector<BackendCheck>& checks) {
  Json list = Json::array();
  for (const BackendCheck& check : checks) {
    list.push_back({{"name", check.name},
                    {"health", name_of(check.health)},
                    {"reason", text_or_null(check.reason)},
                    {"cure", text_or_null(check.cure)},
                    {"device", device_to_json(check.device)}});
  }
  return list;
}

Json to_json(const Diagnosis& diagnosis) {
  Json left_out = Json::object();
  for (const LeftOutPart& part : diagnosis.left_out) left_out[part.name] = part.reason;
  return {{"ok", diagnosis.ok},
          {"version", diagnosis.version},
          {"platform", diagnosis.platform},
          {"system", diagnosis.system},
          {"page_bytes", diagnosis.page_bytes},
          {"cpu_features", diagnosis.cpu_features},
          {"isa", text_or_null(diagnosis.isa)},
          {"isa_cap", text_or_null(diagnosis.isa_cap)},
          {"big_cores", diagnosis.big_cores},
          {"little_cores", diagnosis.little_cores},
          {"left_out", left_out},
          {"backends", to_json(diagnosis.backends)},
          {"devices", to_json(diagnosis.devices)}};
}

const char* severity_name(Severity severity) {
  return severity == Severity::kFault ? "fault" : "warning";
}

Json to_json(const Examination& examination) {
  Json libraries = Json::array();
  for (const Library& library : examination.libraries) {
    const Binary& binary = library.binary;
    libraries.push_back({{"path", library.path},
                         {"format", binary.format},
                         {"target", target_name(library.target)},
                         {"needs", shown_needs(binary)},
                         {"glibc", text_or_null(binary.glibc)},
                         {"android_api", binary.android_api ? Json(*binary.android_api) : Json()},
                         {"twite_version", text_or_null(binary.twite_version)}});
  }
  Json findings = Json::array();
  for (const Finding& finding : examination.findings) {
    findings.push_back({{"severity", severity_name(finding.severity)},
                        {"check", finding.check},
                        {"path", finding.path},
                        {"message", finding.message},
                        {"cure", finding.cure}});
  }
  return {{"ok", examination.count(Severity::kFault) == 0},
          {"libraries", libraries},
          {"findings", findings},
          {"not_checked", examination.not_checked}};
}

void print_library(const Library& library) {
  const Binary& binary = library.binary;
  std::vector<std::string> facts = {binary.format};
  if (library.target.processor != Processor::kOther) facts.push_back(target_name(library.target));
  if (!binary.twite_version.empty()) facts.push_back("Twite " + binary.twite_version);
  if (binary.android_api) facts.push_back(format("built for API level %d", *binary.android_api));
  if (!binary.glibc.empty()) facts.push_back("glibc " + binary.glibc + " or later");
  print_line(library.path + ": " + join(facts, ", "));
  if (!binary.needs.empty()) print_line("  needs " + some_of(shown_needs(binary)));
}

void print_text(const Examination& examination) {
  for (const Library& library : examination.libraries) print_library(library);
  if (examination.libraries.empty() && examination.findings.empty()) {
    print_line(examination.name + " has no native libraries");
  }
  for (const Finding& finding : examination.findings) {
    print_line("");
    print_line(severity_name(finding.severity) + (": " + finding.path) + ": " + finding.message);
    print_line("  cure: " + finding.cure);
  }
  print_line("");
  for (const std::string& what : examination.not_checked) print_line("not checked: " + what);
  const bool has_android = std::ranges::any_of(examination.libraries, [](const Library& library) {
    return library.target.system == System::kAndroid;
  });
  print_line(count_of(examination.count(Severity::kFault), "fault") + ", " +
             count_of(examination.count(Severity::kWarning), "warning") +
             (has_android ? format(", from Android API level %d on", examination.api) : ""));
}

}  // namespace

void doctor_command(const DoctorArguments& arguments) {
  if (!arguments.file) {
    const Diagnosis diagnosis = doctor(arguments.driver_timeout);
    if (arguments.json) {
      print_json(to_json(diagnosis));
    } else {
      print(printable_lines(diagnosis.text));
    }
    if (!diagnosis.ok) throw Failure("a backend fails");
    return;
  }
  const Examination examination = examine(arguments);
  if (arguments.json) {
    print_json(to_json(examination));
  } else {
    print_text(examination);
  }
  if (const size_t faults = examination.count(Severity::kFault); faults > 0) {
    throw Failure(quote(examination.name) + " has " + count_of(faults, "fault"));
  }
}

}  // namespace twite::cli
