#include "labels.h"

#include <algorithm>

#include "failure.h"
#include "files.h"
#include "text.h"

namespace twite::cli {
namespace {

bool is_text(std::string_view bytes) { return bytes.find('\0') == std::string_view::npos; }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool is_background(const std::string& label) {
  const std::string name = lower_case(label);
  return name.find("background") != std::string::npos || name == "dummy" || name == "???";
}

}  // namespace

Labels read_label_lines(const std::string& path) {
  const std::string bytes = read_file(path, is_text);
  const std::string subject = "the labels in " + quote(path);
  if (!is_text(bytes)) {
    throw Failure(subject + " are UTF-16, or not text at all: save the file as UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view rest = bytes;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());

  Labels labels;
  while (!rest.empty()) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string_view label = trim(rest.substr(0, end));
    if (!is_utf8(label)) {
      throw Failure(subject + " are not UTF-8, at " + quote(label) + ": save the file as UTF-8");
    }
    if (!label.empty() || !labels.empty()) labels.emplace_back(label);
    rest.remove_prefix(end);
    // Any number of carriage returns may come before a line feed.
    const size_t feed = rest.find_first_not_of('\r');
    rest.remove_prefix(feed < rest.size() && rest[feed] == '\n' ? feed + 1
                                                                : std::min<size_t>(1, rest.size()));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) throw Failure(quote(path) + " is empty: list one class on each line");
  return labels;
}

Labels without_blanks(Labels lines) {
  std::erase(lines, "");
  return lines;
}

Labels read_labels(const std::string& path) { return without_blanks(read_label_lines(path)); }

Labels detector_labels(Labels lines) {
  if (is_background(lines.front())) lines.erase(lines.begin());
  return lines;
}

std::optional<Labels> fit_labels(Labels labels, size_t classes) {
  constexpr size_t kImageNetClasses = 1000;
  const bool has_background = is_background(labels.front());
  if (has_background && labels.size() == classes + 1) {
    labels.erase(labels.begin());
  } else if (!has_background && labels.size() == kImageNetClasses && classes == labels.size() + 1) {
    labels.insert(labels.begin(), "background");
  }
  if (labels.size() != classes) return std::nullopt;
  return labels;
}

}  // namespace twite::cli
