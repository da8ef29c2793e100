#include "doctor/target.h"

#include <array>

#include "doctor/names.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// By System, and by Processor.
constexpr std::array kSystemNames = {"android", "linux", "windows", "macos", "other"};
constexpr std::array kAbiNames = {"arm64-v8a", "armeabi-v7a", "x86_64", "x86", "other"};
constexpr std::array kProcessorNames = {"arm64", "armv7", "x86_64", "x86", "other"};

constexpr std::array kProcessors = {Processor::kArm64, Processor::kArm, Processor::kX64,
                                    Processor::kX86};

// The first row that a word of the path matches wins.
constexpr std::pair<System, const char*> kSystemWords[] = {
    {System::kAndroid, "android v8a v7a"},
    {System::kOther, "*bsd dragonfly* sunos solaris aix zos haiku ios ohos"},
    {System::kLinux, "linux linux32 linux64"},
    {System::kWindows, "windows windows32 windows64 win win32 win64"},
    {System::kMacOs, "macos macosx mac osx darwin"},
};
constexpr std::pair<Processor, const char*> kProcessorWords[] = {
    {Processor::kArm64, "arm64 aarch64"},
    {Processor::kX64, "x64 amd64"},
    {Processor::kArm, "arm arm32 armv6 armv7 armv7l armhf armel armeabi"},
    {Processor::kX86, "x86 i386 i586 i686"},
};

// In lower case, split at all but letters and digits.
std::vector<std::string> words_of_path(const std::string& path) {
  std::string text = lower_case(path);
  for (char& c : text) {
    if ((c < 'a' || c > 'z') && (c < '0' || c > '9')) c = ' ';
  }
  std::vector<std::string> words;
  for (const std::string& word : split(text, ' ')) {
    if (word == "64" && !words.empty() && (words.back() == "x86" || words.back() == "arm")) {
      words.back() = words.back() == "x86" ? "x64" : "arm64";
    } else if (word == "64" && !words.empty() && words.back() == "aarch") {
      words.back() = "arm64";
    } else {
      words.push_back(word);
    }
  }
  return words;
}

template <typename T, size_t N>
std::optional<T> first_row_in(const std::vector<std::string>& words,
                              const std::pair<T, const char*> (&rows)[N]) {
  for (const auto& [value, patterns] : rows) {
    for (const std::string& word : words) {
      if (matches_any(patterns, word)) return value;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string target_name(Target target) {
  const auto& processors = target.system == System::kAndroid ? kAbiNames : kProcessorNames;
  return format("%s-%s", kSystemNames[static_cast<size_t>(target.system)],
                processors[static_cast<size_t>(target.processor)]);
}

Target parse_target(const std::string& name) {
  std::vector<std::string> names;
  for (const System system : {System::kAndroid, System::kLinux, System::kWindows}) {
    for (const Processor processor : kProcessors) {
      if (system == System::kWindows && processor == Processor::kArm) continue;
      names.push_back(target_name({system, processor}));
      if (name == names.back()) return {system, processor};
    }
  }
  throw UsageError("unknown target " + quote(name) + ": use " + join(names, ", "));
}

std::optional<Target> target_of_abi(std::string_view abi) {
  if (abi == "armeabi") return Target{System::kAndroid, Processor::kArm};
  for (const Processor processor : kProcessors) {
    if (abi == kAbiNames[static_cast<size_t>(processor)])
      return Target{System::kAndroid, processor};
  }
  return std::nullopt;
}

TargetHint target_in_folders(const std::string& folders) {
  const std::vector<std::string> words = words_of_path(folders);
  return {first_row_in(words, kSystemWords), first_row_in(words, kProcessorWords)};
}

}  // namespace twite::cli
