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

// The names in a folder, in any order. Absent if it is no folder, or is closed to this user. It
// fails rather than give some of them.
std::optional<std::vector<std::string>> list_folder(const std::string& path);

// Whether a regular file is there. True also if the system cannot tell just now.
bool may_be_file(const std::string& path);

}  // namespace twite::os
