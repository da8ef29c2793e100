#include "doctor/doctor.h"

#include <bit>

#include "arguments/parsing.h"
#include "doctor/names.h"

namespace twite::cli {

Command add_doctor(CLI::App& app) {
  const auto held = std::make_shared<DoctorArguments>();
  const auto targets = std::make_shared<std::vector<std::string>>();
  DoctorArguments& arguments = *held;
  CLI::App* command = app.add_subcommand(
      "doctor", "Try each backend on this machine, or say why a native library will not load");
  CLI::Option* file = add_value(*command, "file", "FILE", "A .so, .dll, .jar, .aar or .apk",
                                [&](auto& text) { arguments.file = text; });
  command->add_flag("--json", arguments.json, "Print JSON");
  add_driver_timeout(*command, arguments.driver_timeout)->excludes(file);
  for (CLI::Option* option : {
           add_list(*command, "--target", "TARGET",
                    "Where it must load, such as android-arm64-v8a or linux-x86_64", *targets),
           add_value(*command, "--api", "N", "The oldest Android API level to load on",
                     [&](auto& text) { arguments.api = parse_integer(text, 24, 1000); }),
           add_list(*command, "--symbols", "[TARGET=]PATH",
                    "What Android exports: a list, a stub library or a folder of them",
                    arguments.symbols),
           add_list(*command, "--exports", "PATTERN", "Make any other export a fault",
                    arguments.exports),
           add_value(*command, "--page-size", "BYTES", "What segments must be aligned to",
                     [&](auto& text) {
                       arguments.page_size = parse_integer(text, 4096, 1 << 21);
                       if (std::has_single_bit(*arguments.page_size)) return;
                       throw UsageError("expected a power of two, such as 16384");
                     }),
           add_value(*command, "--glibc", "VERSION", "The oldest glibc to load on",
                     [&](auto& text) {
                       if (parse_version(text).size() < 2)
                         throw UsageError("expected one like 2.28");
                       arguments.glibc = text;
                     }),
           command->add_flag("--strict", arguments.strict, "Make a warning a fault"),
       }) {
    option->needs(file);
  }
  const auto run = [held, targets] {
    for (const std::string& name : *targets) held->targets.push_back(parse_target(name));
    doctor_command(*held);
  };
  return {command, run};
}

}  // namespace twite::cli
