// The way of a file through the doctor, and the checks that all systems share.

#include "doctor/examination.h"

#include <filesystem>

#include "data/compressed.h"
#include "doctor/names.h"
#include "files.h"
#include "system.h"

namespace twite::cli {
namespace {

bool is_library_or_package(std::string_view start) { return is_binary(start) || is_zip(start); }

// On disk, a folder's name counts only where it can mean nothing else.
std::optional<Target> target_of_folder(const std::string& path) {
  const std::string folder = folder_name(path);
  const std::string parent = folder.substr(0, folder.find_last_not_of("/\\") + 1);
  const std::string abi = file_name(parent);
  const bool for_android = abi.starts_with("arm") || matches_any("*jniLibs/* *jniLibs\\*", parent);
  return for_android ? target_of_abi(abi) : std::nullopt;
}

// The libraries in its folder that it needs, directly or not.
std::vector<Library> read_files_beside(const std::string& path, const Library& library) {
  std::vector<Library> found;
  std::vector<std::string> wanted = library.binary.needs;
  const std::string folder = folder_name(path);
  const auto is_there = [&](const std::string& name) {
    std::error_code error;
    return std::filesystem::is_regular_file(to_path(folder + name), error);
  };
  std::set<std::string> tried = {library.path};
  while (!wanted.empty()) {
    std::string name = std::move(wanted.back());
    wanted.pop_back();
    if (name != file_name(name)) continue;
    if (library.target.system == System::kWindows && !is_there(name)) name = lower_case(name);
    if (!tried.insert(name).second || !is_there(name)) continue;
    try {
      Binary binary = read_binary(read_file(folder + name, is_binary));
      found.push_back({name, std::move(binary), library.target, true});
    } catch (const Failure&) {
      continue;  // Then it counts as missing.
    }
    wanted.insert(wanted.end(), found.back().binary.needs.begin(), found.back().binary.needs.end());
  }
  return found;
}

void examine_lone_library(std::string_view bytes, Examination& examination) {
  const DoctorArguments& arguments = examination.arguments;
  if (arguments.targets.size() > 1) throw UsageError("a lone library has only one --target");
  Binary binary = read_binary(bytes);
  const std::optional<Target> named =
      arguments.targets.empty() ? target_of_folder(*arguments.file) : arguments.targets[0];
  const Target target = named.value_or(binary.built_for);
  if (!named && target.system == System::kLinux && target.processor != Processor::kOther) {
    examination.not_checked.insert(
        "Android, since it seems to be for desktop Linux: pass --target " +
        target_name({System::kAndroid, target.processor}));
  }
  examination.libraries.push_back({examination.name, std::move(binary), target});
  const std::vector<Library> beside = read_files_beside(*arguments.file, examination.libraries[0]);
  Neighbours neighbours;
  neighbours.add(examination.libraries[0]);
  for (const Library& library : beside) neighbours.add(library);
  check_library(examination.libraries[0], neighbours, examination);
  if (examination.count(Severity::kFault) > 0) return;
  // It loads only if they do.
  for (const Library& library : beside) check_library(library, neighbours, examination);
}

void examine_package(std::string_view bytes, Examination& examination) {
  read_package(bytes, examination);
  // All that an Android package has for one ABI ends up in one folder, Prefab's modules too.
  const auto place = [&](const Library& library) {
    const bool merged = examination.container == Container::kAar;
    return merged ? target_name(library.target) : folder_name(library.path);
  };
  std::map<std::string, Neighbours> places;
  for (const Library& library : examination.libraries) places[place(library)].add(library);
  for (const Library& library : examination.libraries) {
    check_library(library, places[place(library)], examination);
  }
}

// Whether there is any point in the other checks. An ELF library that names no C library may be
// Android's or Linux's, and check_android explains a desktop's.
bool check_architecture(const Library& library, Examination& examination) {
  const Target built = library.binary.built_for;
  const Target target = library.target;
  const bool same_system = built.system == target.system ||
                           (built.system == System::kLinux && target.system == System::kAndroid);
  if (same_system && built.processor == target.processor) return true;
  const std::string what =
      built.processor == Processor::kOther ? "another processor" : target_name(built);
  examination.fault("architecture", library.path,
                    format("it is %s %s file for %s, but must load on %s",
                           library.binary.format[0] == 'E' ? "an" : "a", library.binary.format,
                           what.c_str(), target_name(target).c_str()),
                    "put the build for " + target_name(target) + " in its place");
  return false;
}

bool check_kind(const Library& library, Examination& examination) {
  const Binary::Kind kind = library.binary.kind;
  const bool serves_as_program = kind == Binary::Kind::kFixedProgram &&
                                 library.target.system != System::kAndroid &&
                                 !matches_any("*.so *.so.* *.dll", lower_case(library.path));
  if (kind == Binary::Kind::kLibrary || serves_as_program) return true;
  examination.fault("format", library.path,
                    kind == Binary::Kind::kObject ? "it is not a linked library"
                                                  : "it is a program with a fixed address",
                    "link a library with -shared, or a program for Android with -pie");
  return false;
}

void check_segments(const Library& library, Examination& examination) {
  const uint64_t page = examination.page_size(library.target);
  if (library.binary.alignment < page) {
    examination.fault("alignment", library.path,
                      "its segments are aligned to " + std::to_string(library.binary.alignment) +
                          " bytes, so it cannot load where a page has " +
                          std::to_string(page / 1024) + " KB",
                      "link it with -Wl,-z,max-page-size=" + std::to_string(page) +
                          ", or take a release that was");
  }
  if (library.binary.text_relocations) {
    examination.add(
        library.target.system == System::kAndroid ? Severity::kFault : Severity::kWarning,
        "text-relocations", library.path,
        "it has text relocations, which Android and hardened Linux systems refuse",
        "compile all of it with -fPIC, and make its assembly position-independent");
  }
}

void check_exports(const Library& library, Examination& examination) {
  const std::vector<std::string>& patterns = examination.arguments.exports;
  if (patterns.empty() || library.only_needed) return;
  std::vector<std::string> strays;
  for (const std::string& name : library.binary.exports) {
    const auto allows = [&](const std::string& pattern) { return matches(pattern, name); };
    if (std::ranges::none_of(patterns, allows)) strays.push_back(name);
  }
  if (strays.empty()) return;
  std::ranges::sort(strays);
  examination.fault("exports", library.path,
                    "it has " + count_of(strays.size(), "stray export") +
                        ", which can clash with another library's: " + some_of(strays),
                    "hide them with a version script or a .def file, and -fvisibility=hidden");
}

}  // namespace

void Neighbours::add(const Library& library) {
  const std::string name = file_name(library.path);
  by_name_[library.binary.built_for.system == System::kWindows ? lower_case(name) : name] =
      &library;
  // A loader that has it already knows it by this name.
  if (!library.binary.soname.empty()) by_name_.emplace(library.binary.soname, &library);
}

const Library* Neighbours::find(const std::string& need) const {
  const auto found = by_name_.find(need);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<std::string> shown_needs(const Binary& binary) {
  std::vector<std::string> names;
  for (const std::string& need : binary.needs) {
    names.push_back(need == file_name(need) ? need : ".../" + file_name(need));
  }
  return names;
}

void check_library(const Library& library, const Neighbours& neighbours, Examination& examination) {
  const Target target = library.target;
  if (target.system == System::kMacOs && library.binary.built_for.system == System::kMacOs) {
    examination.not_checked.insert("Mach-O libraries, which are for macOS: `otool -L` reads those");
    return;
  }
  if (target.system == System::kOther || target.processor == Processor::kOther) {
    examination.not_checked.insert("libraries for other systems and processors");
    return;
  }
  if (!check_architecture(library, examination) || !check_kind(library, examination)) return;
  for (const std::string& need : library.binary.needs) {
    if (need == file_name(need) || need.starts_with("$ORIGIN")) continue;
    examination.fault("dependency", library.path,
                      "it needs " + file_name(need) + " by a path on the machine that built it",
                      "give that library a SONAME with -Wl,-soname, and link this one again");
  }
  if (target.system == System::kAndroid) {
    check_android(library, neighbours, examination);
  } else {
    check_desktop(library, neighbours, examination);
  }
  check_segments(library, examination);
  check_exports(library, examination);
}

Examination examine(const DoctorArguments& arguments) {
  Examination examination{arguments, read_platform_symbols(arguments.symbols)};
  examination.name = file_name(*arguments.file);
  examination.api = arguments.api.value_or(examination.api);
  const std::string bytes = read_privately(*arguments.file, is_library_or_package);
  try {
    if (is_zip(bytes)) {
      examine_package(bytes, examination);
    } else {
      examine_lone_library(bytes, examination);
    }
  } catch (const Failure& failure) {
    examination.fault("format", examination.name, failure.what(),
                      "name a whole .so, .dll, .jar, .aar or .apk");
  }
  return examination;
}

}  // namespace twite::cli
