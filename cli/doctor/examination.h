// What the doctor learns about one file, and the checks that it is put through. No text here holds
// a folder of the user's, so that all of it can be pasted into a bug report.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "doctor/binary.h"
#include "doctor/doctor.h"
#include "doctor/platform_symbols.h"

namespace twite::cli {

// A fault keeps it from loading on some of the target's devices. A warning may, depending on what
// else is there.
enum class Severity : uint8_t { kFault, kWarning };

struct Finding {
  Severity severity;
  const char* check;  // A word for scripts, such as "alignment".
  std::string path;
  std::string message;
  std::string cure;
};

struct Library {
  std::string path;  // Within the package, or the name of a lone file.
  Binary binary;
  Target target;
  bool only_needed = false;  // It was not asked about, but lies beside a lone file that needs it.
};

enum class Container : uint8_t { kNone, kJar, kAar, kApk };

struct Examination {
  const DoctorArguments& arguments;
  PlatformSymbols platform;

  std::string name;
  Container container = Container::kNone;
  int api = 24;  // The oldest Android that Twite, and this tool, know.
  std::vector<Library> libraries;
  std::vector<Finding> findings;
  std::set<std::string> not_checked;

  void add(Severity severity, const char* check, const std::string& path, std::string message,
           std::string cure) {
    findings.push_back({arguments.strict ? Severity::kFault : severity, check, path,
                        std::move(message), std::move(cure)});
  }
  void fault(const char* check, const std::string& path, std::string message, std::string cure) {
    add(Severity::kFault, check, path, std::move(message), std::move(cure));
  }
  void warn(const char* check, const std::string& path, std::string message, std::string cure) {
    add(Severity::kWarning, check, path, std::move(message), std::move(cure));
  }
  size_t count(Severity severity) const {
    return static_cast<size_t>(std::ranges::count(findings, severity, &Finding::severity));
  }

  // The page that a library for `target` must be aligned to.
  uint64_t page_size(Target target) const {
    const bool large = target.system == System::kAndroid && target.is_64_bit();
    return arguments.page_size.value_or(large ? 16384 : 4096);
  }
};

Examination examine(const DoctorArguments& arguments);

// Fills in the libraries of a zip archive, and checks what concerns the package as a whole.
void read_package(std::string_view bytes, Examination& examination);

// The libraries that are there for `library` to need.
class Neighbours {
 public:
  void add(const Library& library);
  const Library* find(const std::string& need) const;

 private:
  std::map<std::string, const Library*> by_name_;  // A DLL's in lower case.
};

void check_library(const Library& library, const Neighbours& neighbours, Examination& examination);
void check_android(const Library& library, const Neighbours& neighbours, Examination& examination);
void check_desktop(const Library& library, const Neighbours& neighbours, Examination& examination);

// What it needs, without any folder of the machine that built it.
std::vector<std::string> shown_needs(const Binary& binary);

}  // namespace twite::cli
