#include "doctor/binary.h"

namespace twite::cli {
namespace {

bool is_elf(std::string_view start) { return start.starts_with("\177ELF"); }

bool is_mach_o(std::string_view start) {
  if (start.starts_with("\xCF\xFA\xED\xFE") || start.starts_with("\xCE\xFA\xED\xFE")) return true;
  // A universal binary starts as a Java class does. Its count of parts lies where a class has its
  // version, which is at least 45.
  constexpr uint8_t kFirstJavaVersion = 45;
  return start.size() >= 8 && start.starts_with("\xCA\xFE\xBA\xBE") &&
         static_cast<uint8_t>(start[7]) < kFirstJavaVersion;
}

Binary read_mach_o(Bytes file) {
  constexpr uint64_t kX64 = 0x01000007;
  constexpr uint64_t kArm64 = 0x0100000C;
  Binary binary{.format = "Mach-O", .built_for = {System::kMacOs}};
  if (file.u32(4) == kX64) binary.built_for.processor = Processor::kX64;
  if (file.u32(4) == kArm64) binary.built_for.processor = Processor::kArm64;
  return binary;
}

}  // namespace

bool is_binary(std::string_view start) {
  return is_elf(start) || start.starts_with("MZ") || is_mach_o(start);
}

Binary read_binary(std::string_view bytes) {
  if (bytes.empty()) throw Failure("it is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    throw Failure("it is a Git LFS pointer, which `git lfs pull` replaces with the file");
  }
  if (!is_binary(bytes)) throw Failure("it is not a native library");
  const Bytes file(bytes);
  Binary binary = is_elf(bytes)      ? read_elf(file)
                  : is_mach_o(bytes) ? read_mach_o(file)
                                     : read_pe(file);
  binary.twite_version = find_stamped_version(bytes, "@(#)Twite library ");
  return binary;
}

std::string find_stamped_version(std::string_view bytes, std::string_view stamp) {
  constexpr size_t kLongest = 32;
  // This tool holds each stamp with no version after it.
  for (size_t at = bytes.find(stamp); at != std::string_view::npos;
       at = bytes.find(stamp, at + 1)) {
    const std::string_view rest = bytes.substr(at + stamp.size(), kLongest);
    const std::string_view version = rest.substr(0, rest.find_first_not_of("0123456789."));
    if (!version.empty()) return std::string(version);
  }
  return {};
}

}  // namespace twite::cli
