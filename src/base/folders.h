#pragma once

#include <string>

namespace twite::os {

// Where this user's programs keep what they can make again. Empty where there is no such place, as
// on Android, where only the app knows its own.
std::string user_cache_folder();

// Makes one folder, for this user alone. Whether that worked shows when it is used.
void make_folder(const std::string& path);

}  // namespace twite::os
