#include "data/csv.h"

#include <algorithm>
#include <cstdlib>

#include "data/readers.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// Which byte of each pair is the high one, if the text is UTF-16. Without a byte order mark, that
// is the one which is mostly zero, since a table is mostly digits.
std::optional<size_t> find_high_byte(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return 1;
  if (bytes.starts_with("\xFE\xFF")) return 0;
  const size_t pairs = std::min<size_t>(bytes.size() / 2, 512);
  size_t zeros[2] = {};
  for (size_t i = 0; i < 2 * pairs; ++i) zeros[i % 2] += bytes[i] == 0 ? 1 : 0;
  for (const size_t high : {0U, 1U}) {
    if (2 * zeros[high] > pairs && 10 * zeros[1 - high] < pairs) return high;
  }
  return std::nullopt;
}

std::string from_utf16(std::string_view bytes, size_t high) {
  if (bytes.size() % 2 != 0) throw Failure("it is UTF-16, and cut short: save it again");
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(bytes[at + high]) << 8U |
           static_cast<uint8_t>(bytes[at + 1 - high]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0xD800 >> 10 && at + 2 < bytes.size() && unit(at + 2) >> 10 == 0xDC00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(code, text);
  }
  return text;
}

size_t take_digits(std::string_view& text, std::string& plain) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

void take_sign(std::string_view& text, std::string& plain) {
  constexpr std::string_view kTypesetMinus = "\xE2\x88\x92";
  if (take_prefix(text, "-") || take_prefix(text, kTypesetMinus)) {
    plain += '-';
  } else {
    take_prefix(text, "+");
  }
}

}  // namespace

bool is_table(std::string_view bytes) {
  if (find_high_byte(bytes)) return true;
  const std::string_view start = bytes.substr(0, 4096);
  // A stray NUL or escape leaves it text.
  const auto controls = std::ranges::count_if(start, [](char c) {
    return static_cast<uint8_t>(c) < ' ' && c != '\t' && c != '\n' && c != '\r';
  });
  return 20 * static_cast<size_t>(controls) <= start.size() && !start.starts_with("\xFF\xD8") &&
         !start.starts_with("\x89PNG");
}

std::string decode_table(std::string bytes) {
  if (bytes.starts_with(std::string_view("\xFF\xFE\0\0", 4))) {
    throw Failure("it is UTF-32: save it as UTF-8");
  }
  if (const std::optional<size_t> high = find_high_byte(bytes)) bytes = from_utf16(bytes, *high);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

size_t Row::filled() const {
  return cells.size() - static_cast<size_t>(std::ranges::count(cells, std::string()));
}

size_t Row::width() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

const std::string& Row::first_text() const {
  return *std::ranges::find_if(cells, [](const std::string& cell) { return !cell.empty(); });
}

void RowReader::skip_padding() {
  while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t'))) {
    rest_.remove_prefix(1);
  }
}

bool RowReader::take_line_end() {
  if (!take_prefix(rest_, "\r\n") && !take_prefix(rest_, "\n") && !take_prefix(rest_, "\r")) {
    return false;
  }
  ++line_;
  return true;
}

void RowReader::read_quoted(Row& row, std::string& cell) {
  const size_t opened = line_;
  while (!take_prefix(rest_, "\"") || rest_.starts_with('"')) {
    if (rest_.empty()) {
      throw Failure(format("the quote that opens in row %zu never closes: remove it", opened));
    }
    if (take_line_end()) {
      row.spans_lines = true;
      cell += ' ';
    } else {
      cell += rest_[0];
      rest_.remove_prefix(1);
    }
  }
  skip_padding();
  if (separator_ != ' ' && !rest_.empty() && rest_[0] != separator_ && rest_[0] != '\r' &&
      rest_[0] != '\n') {
    throw Failure(
        format("the quote that opens in row %zu closes in the middle of a cell: remove "
               "it, or double the quotes inside the cell",
               opened));
  }
}

bool RowReader::next(Row& row) {
  const char stops[] = {'\r', '\n', separator_, separator_ == ' ' ? '\t' : separator_};
  while (!rest_.empty()) {
    row.number = line_;
    row.cells.clear();
    row.spans_lines = false;
    for (bool more = true; more;) {
      skip_padding();
      std::string cell;
      if (take_prefix(rest_, "\"")) {
        read_quoted(row, cell);
      } else {
        cell.assign(rest_.begin(), std::ranges::find_first_of(rest_, stops));
        rest_.remove_prefix(cell.size());
      }
      row.cells.push_back(clean_name(cell));
      more = !rest_.empty() && !take_line_end();
      if (more && separator_ != ' ') rest_.remove_prefix(1);
    }
    if (row.width() > 0) return true;
  }
  return false;
}

char find_separator(std::string_view text) {
  constexpr int kRowsTried = 100;
  char best = ',';
  size_t most = 0;
  // The earlier wins a tie: 1,5;2,5 has two numbers either way.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    RowReader reader(text, separator);
    size_t numbers = 0;
    Row row;
    try {
      for (int i = 0; i < kRowsTried && reader.next(row); ++i) {
        if (row.cells.size() < 2) continue;
        numbers += static_cast<size_t>(std::ranges::count_if(row.cells, is_number));
      }
    } catch (const Failure&) {
      ++numbers;  // Wrong quotes end the trial, and are reported if this separator still wins.
    }
    if (numbers > most || (numbers == most && most <= 1 && separator == ',')) {
      best = separator;
      most = numbers;
    }
  }
  return best;
}

std::optional<double> parse_cell(std::string_view cell, char decimal_mark) {
  std::string plain;
  take_sign(cell, plain);
  const bool leading_zero = cell.starts_with('0');
  size_t digits = take_digits(cell, plain);
  if (digits >= 1 && digits <= 3 && !leading_zero && !cell.empty()) {
    const char group = cell[0];
    const bool groups = group == (decimal_mark == '.' ? ',' : '.') || group == ' ' || group == '\'';
    while (groups && take_prefix(cell, {&group, 1})) {
      if (take_digits(cell, plain) != 3) return std::nullopt;
    }
  }
  if (take_prefix(cell, {&decimal_mark, 1})) {
    plain += '.';
    digits += take_digits(cell, plain);
  }
  if (digits == 0) return std::nullopt;
  if (take_prefix(cell, "e") || take_prefix(cell, "E")) {
    plain += 'e';
    take_sign(cell, plain);
    if (take_digits(cell, plain) == 0) return std::nullopt;
  }
  if (!cell.empty()) return std::nullopt;
  return std::strtod(plain.c_str(), nullptr);
}

bool is_number(std::string_view cell) { return parse_cell(cell, '.') || parse_cell(cell, ','); }

bool is_missing(const std::string& cell) {
  constexpr std::string_view kWords[] = {
      "",     "?",     "na",      "n/a",     "nan",   "null",   "<na>",
      "#n/a", "#ref!", "#div/0!", "#value!", "#num!", "#name?", "#null!",
  };
  return std::ranges::count(kWords, lower_case(cell)) > 0;
}

}  // namespace twite::cli
