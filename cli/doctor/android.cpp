// What Android's linker demands. The rules are from bionic's android-changes-for-ndk-developers.md.

#include "doctor/examination.h"
#include "doctor/names.h"

namespace twite::cli {
namespace {

struct AndroidLibrary {
  const char* name;
  int since;            // The API level, or 0 for 24 and older.
  const char* symbols;  // Patterns for what it may export.
};

// All that an app may link to, from the NDK's meta/system_libs.json.
constexpr AndroidLibrary kAndroidLibraries[] = {
    {"libc.so", 0, "*"},
    {"libm.so", 0, "*"},
    {"libdl.so", 0, "*"},
    {"liblog.so", 0, "__android_log_*"},
    {"libandroid.so", 0, "A* android_*"},
    {"libjnigraphics.so", 0, "A*"},
    {"libmediandk.so", 0, "A*"},
    {"libcamera2ndk.so", 0, "A*"},
    {"libEGL.so", 0, "egl*"},
    {"libGLESv1_CM.so", 0, "gl*"},
    {"libGLESv2.so", 0, "gl*"},
    {"libGLESv3.so", 0, "gl*"},
    {"libvulkan.so", 0, "vk*"},
    {"libOpenMAXAL.so", 0, "xa* XA_*"},
    {"libOpenSLES.so", 0, "sl* SL_*"},
    {"libstdc++.so", 0, "_Z* __cxa_*"},
    {"libz.so", 0, "adler32* crc32* *compress* deflate* inflate* gz* z* get_crc_table"},
    {"libaaudio.so", 26, "A*"},
    {"libnativewindow.so", 26, "A*"},
    {"libsync.so", 26, "sync_*"},
    {"libneuralnetworks.so", 27, "A*"},
    {"libamidi.so", 29, "A*"},
    {"libbinder_ndk.so", 29, "A*"},
    {"libicu.so", 31, "u*"},
    {"libnativehelper.so", 31, "A* JNI_*"},
};

const AndroidLibrary* find_android_library(const std::string& name) {
  for (const AndroidLibrary& library : kAndroidLibraries) {
    if (name == library.name) return &library;
  }
  return nullptr;
}

// The API level that a symbol version of bionic's came with, or 0.
int level_of_version(const std::string& version) {
  constexpr std::pair<const char*, int> kLetters[] = {{"N", 24}, {"O", 26}, {"OMR1", 27}, {"P", 28},
                                                      {"Q", 29}, {"R", 30}, {"S", 31},    {"T", 33},
                                                      {"U", 34}, {"V", 35}};
  if (!version.starts_with("LIBC_")) return 0;
  for (const auto& [letter, level] : kLetters) {
    if (version.substr(5) == letter) return level;
  }
  const std::vector<int> number = parse_version(version.substr(5));
  return number.empty() ? 0 : number[0];
}

class AndroidCheck {
 public:
  AndroidCheck(const Library& library, const Neighbours& neighbours, Examination& examination)
      : library_(library), binary_(library.binary), neighbours_(neighbours), out_(examination) {}

  void run() {
    if (is_desktop_build()) return;
    check_needs();
    check_symbols();
    check_features();
  }

 private:
  std::string build_for_api() const {
    return format("build it for API level %d, or raise minSdkVersion", out_.api);
  }

  bool is_desktop_build() {
    using enum Binary::CLibrary;
    if (binary_.c_library != kGlibc && binary_.c_library != kMusl) return false;
    // Android's libraries have no version after the ".so".
    std::vector<std::string> foreign;
    for (const std::string& need : shown_needs(binary_)) {
      if (matches("*.so.*", need)) foreign.push_back(need);
    }
    out_.fault("desktop-build", library_.path,
               format("it was built for desktop Linux with %s, and not for Android%s",
                      binary_.c_library == kGlibc ? "glibc" : "musl",
                      foreign.empty() ? "" : (", which has no " + some_of(foreign)).c_str()),
               binary_.twite_version.empty()
                   ? "take the library's Android artifact, or build it with the NDK"
                   : "depend on dev.twite:twite-android, or build it with `make aar`");
    return true;
  }

  void check_needs() {
    for (const std::string& need : binary_.needs) {
      if (need != file_name(need)) continue;
      const AndroidLibrary* system = find_android_library(need);
      if (matches("*.so.*", need)) {
        out_.fault("dependency", library_.path,
                   "it needs " + need + ", a desktop's name: Android installs only lib*.so",
                   "build that library with the NDK, with no version in its SONAME");
      } else if (neighbours_.find(need) != nullptr) {
        continue;
      } else if (system == nullptr) {
        report_missing(need);
      } else if (system->since > out_.api) {
        out_.fault("dependency", library_.path,
                   format("it needs %s, which Android has only from API level %d", need.c_str(),
                          system->since),
                   "open it with dlopen instead, or raise minSdkVersion");
      }
    }
  }

  void report_missing(const std::string& need) {
    const bool is_runtime = need == "libc++_shared.so";
    // Whoever links to a Prefab module must use its C++ runtime, and so packs it.
    if (is_runtime && library_.path.starts_with("prefab/")) return;
    // An AAR may count on another one. Gradle packs the C++ runtime with whatever uses it.
    const bool may_come_later =
        !is_runtime && (out_.container == Container::kAar || out_.container == Container::kJar);
    out_.add(may_come_later ? Severity::kWarning : Severity::kFault, "dependency", library_.path,
             "it needs " + need + ", which is neither a public library of Android's nor beside it",
             is_runtime ? "pack the NDK's libc++_shared.so, or build with ANDROID_STL=c++_static"
             : may_come_later ? "see that another dependency of the app brings it"
                              : "pack that library in the same folder");
  }

  // What can be said to be there: the symbols of the lists and of the packed libraries that it
  // needs, directly or not, and patterns for those of all others.
  struct Scope {
    std::vector<const SymbolList*> lists;
    std::set<std::string_view> packed;
    std::set<std::string> unknown;
    bool has_libc = false;
  };

  Scope find_scope() const {
    Scope scope;
    std::set<std::string> listed;
    for (const SymbolList& list : out_.platform) {
      if (list.processor.value_or(library_.target.processor) != library_.target.processor) continue;
      scope.lists.push_back(&list);
      listed.insert(list.libraries.begin(), list.libraries.end());
    }
    scope.has_libc = listed.contains("libc.so");
    std::vector<std::string> wanted = binary_.needs;
    std::set<std::string> seen;
    while (!wanted.empty()) {
      const std::string need = std::move(wanted.back());
      wanted.pop_back();
      if (!seen.insert(need).second || listed.contains(need)) continue;
      if (const Library* packed = neighbours_.find(need)) {
        scope.packed.insert(packed->binary.exports.begin(), packed->binary.exports.end());
        wanted.insert(wanted.end(), packed->binary.needs.begin(), packed->binary.needs.end());
      } else {
        const AndroidLibrary* system = find_android_library(need);
        scope.unknown.insert(system != nullptr ? system->symbols : "*");
      }
    }
    return scope;
  }

  void check_symbols() {
    const Scope scope = out_.platform.empty() ? Scope() : find_scope();
    const bool has_lists = scope.has_libc;
    const std::string target = target_name(library_.target);
    if (!has_lists && !out_.platform.empty() &&
        std::ranges::count(out_.arguments.targets, library_.target) > 0) {
      throw UsageError("--symbols gives nothing for the libc.so of " + target);
    }
    std::vector<std::string> missing;
    for (const Binary::Import& symbol : binary_.imports) {
      const int level = level_of_version(symbol.version);
      const auto lists_it = [&](const SymbolList* list) {
        return list->symbols.contains(symbol.name);
      };
      const auto may_have_it = [&](const std::string& patterns) {
        return matches_any(patterns, symbol.name);
      };
      if (level > out_.api) {
        missing.push_back(format("%s (API level %d)", symbol.name.c_str(), level));
      } else if (!has_lists || scope.packed.contains(symbol.name) ||
                 std::ranges::any_of(scope.lists, lists_it)) {
        continue;
      } else if (symbol.version != "LIBC" && std::ranges::any_of(scope.unknown, may_have_it)) {
        out_.not_checked.insert("symbols of libraries that neither --symbols nor the package has");
      } else {
        missing.push_back(symbol.name);
      }
    }
    if (!missing.empty()) {
      std::ranges::sort(missing);
      out_.fault(
          "symbols", library_.path,
          format("it uses %s that API level %d lacks: %s",
                 count_of(missing.size(), "symbol").c_str(), out_.api, some_of(missing).c_str()),
          build_for_api());
    }
    if (has_lists) return;
    out_.not_checked.insert("symbols whose version tells no API level" +
                            (out_.platform.empty() ? "" : ", for " + target) + ": pass --symbols");
    if (missing.empty() && binary_.android_api.value_or(0) > out_.api) {
      out_.not_checked.insert(
          format("whether what the NDK built for API level %d uses only symbols of level %d",
                 *binary_.android_api, out_.api));
    }
  }

  void check_features() {
    const auto require = [&](bool used, int level, const char* feature) {
      if (!used || level <= out_.api) return;
      out_.fault("api-level", library_.path,
                 format("it uses %s, which Android has only from API level %d", feature, level),
                 build_for_api());
    };
    require(binary_.android_relr, 28, "packed relative relocations");
    require(binary_.native_tls, 29, "ELF thread-local storage");
    require(binary_.relr, 30, "RELR relocations");
    if (!binary_.has_sections) {
      out_.fault("format", library_.path, "it has no section headers, which Android demands",
                 "strip it with the NDK's llvm-strip, and with nothing that removes more");
    }
    if (binary_.writable_code) {
      out_.fault("format", library_.path,
                 "it has a segment that is both writable and executable, which Android refuses",
                 "link it without -N or --omagic, and keep code out of data sections");
    }
  }

  const Library& library_;
  const Binary& binary_;
  const Neighbours& neighbours_;
  Examination& out_;
};

}  // namespace

void check_android(const Library& library, const Neighbours& neighbours, Examination& examination) {
  AndroidCheck(library, neighbours, examination).run();
}

}  // namespace twite::cli
