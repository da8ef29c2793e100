// The names of a classifier's classes: UTF-8 text, one name to a line.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace twite::cli {

using Labels = std::vector<std::string>;

// Takes any line ending and a byte order mark, trims the names, and skips blank lines.
Labels read_labels(const std::string& path);

// The same in two steps. The first keeps the blank lines between names.
Labels read_label_lines(const std::string& path);
Labels without_blanks(Labels lines);

// For a detector, whose number of classes is unknown. A blank line is a class without a name, and a
// first line for the background is no class.
Labels detector_labels(Labels lines);

// One name for each class, if the list fits. Lists and models differ in whether they begin with a
// background class, which is the only difference that is bridged.
std::optional<Labels> fit_labels(Labels labels, size_t classes);

}  // namespace twite::cli
