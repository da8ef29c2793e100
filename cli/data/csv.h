// The syntax of a table as text: its encoding, its rows and cells, and its numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

// Takes off a byte order mark, and makes UTF-16 into UTF-8.
std::string decode_table(std::string bytes);

struct Row {
  size_t number = 0;               // Of the line on which it starts.
  std::vector<std::string> cells;  // Each has been through clean_name.
  bool spans_lines = false;

  size_t filled() const;  // How many cells are not empty.
  size_t width() const;   // Up to the last of those.
  const std::string& first_text() const;
};

// Reads RFC 4180, with any separator and line ending, and with spaces around quotes. A space as the
// separator stands for any run of spaces and tabs. A copy goes on from the same place.
class RowReader {
 public:
  RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // Skips rows in which all cells are empty. False at the end.
  bool next(Row& row);

 private:
  void skip_padding();
  void read_quoted(Row& row, std::string& cell);
  bool take_line_end();

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
};

// The one under which the first rows hold the most numbers.
char find_separator(std::string_view text);

// Reads 1234.5, 1,234.5, 1 234.5 and 1.2345e3; or the same with the comma as `decimal_mark`.
std::optional<double> parse_cell(std::string_view cell, char decimal_mark);
// With either mark.
bool is_number(std::string_view cell);
// Empty, or what programs write for a value that they lack: NaN, n/a, #DIV/0! and the like.
bool is_missing(const std::string& cell);

}  // namespace twite::cli
