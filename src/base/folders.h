#pragma once

#include <optional>
#include <string>
#include <vector>

namespace twite::os {

// Where this user's programs keep what they can make again. Empty where there is no such place, as
// on Android, where only the app knows its own.
std::string user_cache_folder();

// Makes one folder, for this user alone. Whether that worked shows when it is used.
void make_folder(const std::string& path);

// The names in a folder, in any order. Absent if it is no folder, or cannot be read.
std::optional<std::vector<std::string>> list_folder(const std::string& path);

}  // namespace twite::os
