// Why a call on a file failed.
#pragma once

#include <string>

namespace twite {

// Our own words: strerror follows the app's locale, and differs from system to system.
std::string errno_words(int error);

}  // namespace twite
