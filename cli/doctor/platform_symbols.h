// What Android's own libraries export, as --symbols gives it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "doctor/target.h"

namespace twite::cli {

struct SymbolList {
  std::optional<Processor> processor;  // Nothing if it serves for all.
  std::vector<std::string> libraries;  // Those whose exports it has in full.
  std::set<std::string> symbols;
};
using PlatformSymbols = std::vector<SymbolList>;

// Each source is PATH or TARGET=PATH: a text list, a stub library, or a folder of stubs.
PlatformSymbols read_platform_symbols(const std::vector<std::string>& sources);

// As read_file, but a failure names no folder.
std::string read_privately(const std::string& path, bool (*is_wanted)(std::string_view start));

}  // namespace twite::cli
