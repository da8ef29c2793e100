// The operator tables write their lists of names as texts, such as "Conv Gemm" or "edge|reflect".
#pragma once

#include <string_view>
#include <vector>

namespace twite::lowering {

// Removes the text up to and including the first `separator`, and gives what came before that.
std::string_view take_word(std::string_view& text, char separator = ' ');

std::vector<std::string_view> words_of(std::string_view text, char separator = ' ');

bool is_among(std::string_view word, std::string_view words, char separator = ' ');

}  // namespace twite::lowering
