// What a native library says about itself: as much as its loader reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/bytes.h"
#include "doctor/target.h"

namespace twite::cli {

struct Binary {
  enum class Kind : uint8_t { kLibrary, kFixedProgram, kObject };
  enum class CLibrary : uint8_t { kUnknown, kBionic, kGlibc, kMusl };

  // A symbol without which it does not load. Weak ones are not listed.
  struct Import {
    std::string name;
    std::string version;  // "GLIBC_2.34", "LIBC_P", or empty.
  };

  const char* format = "";  // "ELF", "PE" or "Mach-O". Of the last, nothing more is read.
  Target built_for;
  Kind kind = Kind::kLibrary;
  std::vector<std::string> needs;  // Without the DLLs that are loaded only at their first call.
  std::vector<std::string> exports;
  std::string twite_version;  // Empty unless it holds Twite.

  // ELF alone has the rest.
  CLibrary c_library = CLibrary::kUnknown;
  std::string soname;
  std::vector<Import> imports;
  std::string glibc;                // The oldest that has all the versions that it asks for.
  std::optional<int> android_api;   // What the NDK built it for.
  uint64_t alignment = UINT64_MAX;  // The largest page that all of its segments can be mapped with.
  bool for_coprocessor = false;     // Qualcomm's DSP, whose code apps pack among their libraries.
  bool has_sections = true;
  bool text_relocations = false;
  bool writable_code = false;
  bool native_tls = false;
  bool relr = false;          // Relative relocations, packed in the standard way...
  bool android_relr = false;  // ...or under the numbers that Android gave them first.
};

// Far beyond any real library: one that needs more counts as damaged.
inline constexpr size_t kMostNeeds = 256;

// By the first bytes.
bool is_binary(std::string_view start);

// Throws Failure, with words that can follow the file's name.
Binary read_binary(std::string_view bytes);
Binary read_elf(Bytes file);
Binary read_pe(Bytes file);

// The version that follows `stamp` somewhere in `bytes`, or nothing.
std::string find_stamped_version(std::string_view bytes, std::string_view stamp);

}  // namespace twite::cli
