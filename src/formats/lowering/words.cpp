#include "formats/lowering/words.h"

#include <algorithm>

namespace twite::lowering {

std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::vector<std::string_view> words_of(std::string_view text, char separator) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::string_view word = take_word(text, separator);
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

// It is asked a dozen times for each node of a file, and one search is quicker than one for each
// word.
bool is_among(std::string_view word, std::string_view words, char separator) {
  if (word.empty() || word.find(separator) != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    const bool starts = at == 0 || words[at - 1] == separator;
    if (starts && (end == words.size() || words[end] == separator)) return true;
  }
  return false;
}

}  // namespace twite::lowering
