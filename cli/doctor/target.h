// Where a native library is to load.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace twite::cli {

// kOther is one that the doctor knows nothing about, such as FreeBSD or RISC-V.
enum class System : uint8_t { kAndroid, kLinux, kWindows, kMacOs, kOther };
enum class Processor : uint8_t { kArm64, kArm, kX64, kX86, kOther };

struct Target {
  System system = System::kOther;
  Processor processor = Processor::kOther;

  bool is_64_bit() const { return processor == Processor::kArm64 || processor == Processor::kX64; }
  friend bool operator==(Target, Target) = default;
};

std::string target_name(Target target);  // "android-arm64-v8a", "linux-x86_64"
Target parse_target(const std::string& name);

// From the name of an Android ABI, such as "arm64-v8a".
std::optional<Target> target_of_abi(std::string_view abi);

// What the folders of a path in a JAR say, in the many spellings that libraries use:
// "native/linux-x64/", "win32-x86-64/", "Linux-Android/aarch64/".
struct TargetHint {
  std::optional<System> system;
  std::optional<Processor> processor;
};
TargetHint target_in_folders(const std::string& folders);

}  // namespace twite::cli
