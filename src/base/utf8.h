// For the formats whose text must be UTF-8.
#pragma once

#include <string_view>

namespace twite {

bool is_utf8(std::string_view text);

}  // namespace twite
