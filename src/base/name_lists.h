// Names in messages: listing many, and finding the one that was meant.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twite {

// As join(), but the last of `most` items counts the rest. A decoder can have hundreds of inputs,
// and a message must stay readable.
std::string join_some(std::vector<std::string> items, std::string_view separator, size_t most = 24);

// The edits that turn one into the other, whatever the case. Swapping two neighbours is one edit.
size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace twite
