#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

// Reads a file or a pipe. Stops after the first block if `is_wanted` refuses that, so that a video
// or an endless device is turned away at once.
std::string read_file(const std::string& path, bool (*is_wanted)(std::string_view start));

void create_folder(const std::string& path);

// Writes under a temporary name, syncs and renames, so that `path` never holds part of a file.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

// For each name, a file name without an extension that is harmless and distinct on any system.
std::vector<std::string> safe_file_names(const std::vector<std::string>& names);

}  // namespace twite::cli
