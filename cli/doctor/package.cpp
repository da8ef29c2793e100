// A JAR, an AAR or an APK: finding its libraries, and what can be wrong with them as a set.

#include <map>

#include "doctor/archive.h"
#include "doctor/examination.h"
#include "doctor/manifest.h"
#include "doctor/names.h"

namespace twite::cli {
namespace {

// The work of resolving their symbols grows with the square of this.
constexpr size_t kMostLibraries = 1024;
constexpr size_t kLongestPath = 1024;  // Each finding repeats it.

bool has_library_name(const std::string& path) {
  const std::string name = lower_case(file_name(path));
  const size_t version = name.find(".so.");
  if (version != std::string::npos && !parse_version(name.substr(version + 4)).empty()) return true;
  return matches_any("*.so *.dll *.dylib *.jnilib", name) && !name.starts_with("._");
}

class PackageReader {
 public:
  PackageReader(std::string_view bytes, Examination& examination)
      : package_(bytes), out_(examination) {}

  void read() {
    identify();
    size_t count = 0;
    for (const ZipMember& member : package_.members()) {
      if (has_library_name(member.name)) {
        if (++count > kMostLibraries) throw Failure("it has more libraries than any app does");
        if (member.name.size() > kLongestPath) refuse_file();
        guarded(member, [&] { read_library(member); });
      } else if (matches_any("classes*.dex classes.jar dev/twite/*.class", member.name)) {
        guarded(member, [&] { read_classes(member); });
      } else if (matches_any("*.jar *.aar *.apk", member.name)) {
        out_.not_checked.insert("the packages inside it: unpack them, and name each");
      }
    }
    check_targets();
    check_abis();
    check_twite_is_packed();
    check_twite_versions();
  }

 private:
  template <typename Work>
  void guarded(const ZipMember& member, const Work& work) {
    try {
      work();
    } catch (const Failure& failure) {
      out_.fault("format", member.name, failure.what(), "build or download the package again");
    }
  }

  bool for_android() const { return out_.container != Container::kJar; }

  // The folder that holds one folder for each ABI.
  std::string abi_root() const { return out_.container == Container::kApk ? "lib/" : "jni/"; }

  void identify() {
    const std::string name = lower_case(out_.name);
    out_.container = name.ends_with(".apk")   ? Container::kApk
                     : name.ends_with(".aar") ? Container::kAar
                                              : Container::kJar;
    const auto& members = package_.members();
    const auto member = std::ranges::find(members, "AndroidManifest.xml", &ZipMember::name);
    if (member == members.end() || name.ends_with(".jar")) return;
    guarded(*member, [&] {
      const std::string bytes = package_.unpack(*member);
      if (out_.container == Container::kJar) {
        out_.container = is_compiled_manifest(bytes) ? Container::kApk : Container::kAar;
      }
      manifest_ = read_manifest(bytes);
    });
    if (!out_.arguments.api) out_.api = std::max(out_.api, manifest_.min_api.value_or(0));
  }

  // The ABI whose folder the file is in, or nothing.
  std::string abi_of(const std::string& path) const {
    const std::vector<std::string> parts = split(path, '/');
    return for_android() && parts.size() == 3 && path.starts_with(abi_root()) ? parts[1] : "";
  }

  void read_library(const ZipMember& member) {
    const std::string abi = abi_of(member.name);
    const TargetHint hint = target_in_folders(folder_name(member.name));
    if (for_android() && abi.empty() && !member.name.starts_with("prefab/")) {
      note_stray(member.name);
      return;
    }
    if (!for_android() && hint.system == System::kOther) {
      out_.not_checked.insert("libraries for other systems and processors");
      return;
    }
    Binary binary = read_binary(package_.unpack(member));
    Target target{hint.system.value_or(binary.built_for.system),
                  hint.processor.value_or(binary.built_for.processor)};
    if (!abi.empty()) target = target_of_abi(abi).value_or(Target{System::kAndroid});
    if (binary.for_coprocessor) target = {};
    if (!abi.empty() && !binary.for_coprocessor) abis_[abi].insert(file_name(member.name));
    if (out_.container == Container::kApk) check_entry(member, target);
    out_.libraries.push_back({member.name, std::move(binary), target});
  }

  void note_stray(const std::string& path) {
    if (matches_any("assets/* res/*", path)) {
      out_.not_checked.insert("libraries among the assets and resources");
      return;
    }
    out_.warn("place", path, "Android looks for libraries only in " + abi_root() + "ABI/",
              "if a desktop JAR brought it, depend on that library's Android artifact instead");
  }

  // Unless the installer extracts a library, the linker maps it from the APK itself.
  void check_entry(const ZipMember& member, Target target) {
    if (manifest_.extracts_libraries == true || target.processor == Processor::kOther) return;
    const uint64_t page = out_.page_size(target);
    if (member.method == 0 && package_.offset_of(member) % page != 0) {
      out_.fault("zip-alignment", member.name,
                 "it is stored in the APK at an offset that is no multiple of " +
                     std::to_string(page / 1024) + " KB, so it cannot be mapped from there",
                 "build with the Android Gradle plugin 8.5.1 or later, or run `zipalign -P 16 4` "
                 "before signing");
    } else if (member.method != 0 && manifest_.extracts_libraries == false) {
      out_.fault("zip-alignment", member.name,
                 "it is compressed, but the manifest has extractNativeLibs=\"false\"",
                 "store it uncompressed, or set useLegacyPackaging = true");
    }
  }

  void read_classes(const ZipMember& member) {
    const std::string bytes = package_.unpack(member);
    if (!member.name.ends_with(".jar")) {
      note_classes(bytes);
      return;
    }
    if (bytes.empty()) return;
    for (const ZipMember& inner : list_zip(bytes)) {
      if (matches("dev/twite/*.class", inner.name))
        note_classes(package_.unpack_from(bytes, inner));
    }
  }

  void note_classes(std::string_view bytes) {
    has_classes_ = true;
    // The loader's message for a wrong version is one constant, which no shrinker renames or drops.
    const std::string version = find_stamped_version(bytes, "Twite's Java classes are version ");
    if (!version.empty()) classes_version_ = version;
  }

  void check_targets() {
    std::set<std::string> present;
    for (const Library& library : out_.libraries) present.insert(target_name(library.target));
    for (const Target target : out_.arguments.targets) {
      if (present.contains(target_name(target))) continue;
      const bool is_desktop_jar = target.system == System::kAndroid && !for_android();
      out_.fault(
          "target", out_.name,
          "it has no library for " + target_name(target) +
              (present.empty() ? "" : ", only for " + some_of({present.begin(), present.end()})),
          is_desktop_jar ? "depend on the library's Android artifact, which is an AAR"
                         : "take a package that has one, or build it for that target");
    }
  }

  // A device takes the one folder that suits it best, and never looks into another.
  void check_abis() {
    std::set<std::string> all;
    for (const auto& [abi, names] : abis_) all.insert(names.begin(), names.end());
    for (const auto& [abi, names] : abis_) {
      std::vector<std::string> missing;
      std::ranges::set_difference(all, names, std::back_inserter(missing));
      if (missing.empty()) continue;
      out_.add(out_.container == Container::kApk ? Severity::kFault : Severity::kWarning, "abi",
               abi_root() + abi,
               "it lacks " + some_of(missing) + ", which another ABI has: a device uses only one",
               "pack every library for every ABI, or drop this ABI with abiFilters");
    }
    const bool has_32 = abis_.contains("armeabi-v7a") || abis_.contains("armeabi");
    if (has_32 && !abis_.contains("arm64-v8a")) {
      out_.warn("abi", out_.name, "it has nothing for arm64-v8a, and new phones run no 32-bit code",
                "add that ABI, unless this is one of several packages that are split by ABI");
    }
  }

  // The Android Gradle plugin takes the classes from a desktop JAR, and drops its libraries.
  void check_twite_is_packed() {
    const auto is_twite = [&](const ZipMember& member) {
      return matches_any("libtwite.* twite.dll", file_name(member.name)) &&
             (!for_android() || !abi_of(member.name).empty());
    };
    if (classes_version_.empty() || std::ranges::any_of(package_.members(), is_twite)) return;
    const char* message = "it has Twite's Java classes, but not Twite's native library";
    if (!for_android()) {
      out_.warn("missing", out_.name, message,
                "keep dev/twite/natives/ when you repackage it, or add dev.twite:twite-natives");
    } else if (manifest_.needs_splits) {
      out_.not_checked.insert("Twite's library, which may be in one of this app's split APKs");
    } else {
      out_.fault("missing", out_.name, message,
                 "depend on dev.twite:twite-android, and not on dev.twite:twite");
    }
  }

  void check_twite_versions() {
    for (const Library& library : out_.libraries) {
      const std::string& version = library.binary.twite_version;
      if (version.empty() || version == classes_version_) continue;
      if (!classes_version_.empty()) {
        out_.fault(
            "version", library.path,
            "it is Twite " + version + ", but the Java classes are Twite " + classes_version_,
            "give all dev.twite dependencies one version, and remove any copied library");
      } else if (has_classes_) {
        out_.not_checked.insert("the version of Twite's classes, which were not found in it");
      }
    }
  }

  Package package_;
  Examination& out_;
  Manifest manifest_;
  std::map<std::string, std::set<std::string>> abis_;  // The names of each one's libraries.
  bool has_classes_ = false;
  std::string classes_version_;
};

}  // namespace

void read_package(std::string_view bytes, Examination& examination) {
  PackageReader(bytes, examination).read();
}

}  // namespace twite::cli
