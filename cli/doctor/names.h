// The names of files, symbols and versions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

// In a pattern, `*` stands for any text.
bool matches(std::string_view pattern, std::string_view name);
// The patterns have spaces between them.
bool matches_any(std::string_view patterns, std::string_view name);

// What follows the last slash of either kind, and what comes up to it.
std::string file_name(const std::string& path);
std::string folder_name(const std::string& path);

// "2.28" as {2, 28}, which compares as versions do. Empty if it is no such text.
std::vector<int> parse_version(std::string_view text);

// "a, b, c", or the first few of many and how many more there are.
std::string some_of(const std::vector<std::string>& names);

}  // namespace twite::cli
