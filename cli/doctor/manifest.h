// What an AndroidManifest.xml says about native libraries.
#pragma once

#include <optional>
#include <string_view>

namespace twite::cli {

struct Manifest {
  std::optional<int> min_api;
  // Whether the installer copies the libraries out of the APK. Only an APK's manifest tells.
  std::optional<bool> extracts_libraries;
  bool needs_splits = false;  // Other APKs are installed with it, and may hold its libraries.
};

// An APK's is compiled, and an AAR's is text. Throws Failure for a damaged one.
bool is_compiled_manifest(std::string_view bytes);
Manifest read_manifest(std::string_view bytes);

}  // namespace twite::cli
