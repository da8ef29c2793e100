#include "data/table_layout.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// The first rows of a file, and what most of them have in common.
class Sample {
 public:
  explicit Sample(RowReader reader) {
    constexpr size_t kRows = 200;
    for (Row row; rows.size() < kRows && reader.next(row);) rows.push_back(row);
    std::map<size_t, size_t> widths;
    for (const Row& row : rows) {
      if (std::ranges::any_of(row.cells, is_number)) ++widths[row.width()];
    }
    size_t most = 0;
    for (const auto& [each, count] : widths) {
      if (count >= most) std::tie(width, most) = std::pair(each, count);
    }
    for (size_t column = 0; column < width; ++column) {
      const auto numbers = std::ranges::count_if(rows, [&](const Row& row) {
        return row.width() == width && is_number(row.cells[column]);
      });
      if (2 * static_cast<size_t>(numbers) > most) numeric_.push_back(column);
    }
  }

  bool is_example(const Row& row) const {
    return row.width() >= width && count_numbers(row) == numeric_.size();
  }

  // It has words where the examples have numbers, and shares no text with them.
  bool is_heading(const Row& row) const {
    const auto words = std::ranges::count_if(numeric_, [&](size_t column) {
      return column < row.cells.size() && !is_missing(row.cells[column]);
    });
    return count_numbers(row) == 0 && 2 * static_cast<size_t>(words) >= numeric_.size() &&
           row.filled() > (width > 1 ? 1U : 0U) && !shares_text(row);
  }

  bool is_title(const Row& row) const {
    return row.filled() == 1 && std::ranges::none_of(row.cells, is_number) && !shares_text(row);
  }

  // A header can look like an example: pandas numbers its columns, and years serve as names.
  bool may_be_heading(const Row& row) const {
    constexpr size_t kEnoughRows = 10;
    bool counts = numeric_.size() >= 3;
    for (size_t i = 0; i < numeric_.size(); ++i) {
      counts = counts && row.cells[numeric_[i]] == std::to_string(i);
    }
    const size_t last = width - 1;
    std::map<std::string, size_t> uses;
    for (const Row& each : rows) {
      if (is_example(each) && !is_number(each.cells[last])) ++uses[each.cells[last]];
    }
    const auto once = std::ranges::count_if(uses, [](auto& use) { return use.second == 1; });
    return counts || (rows.size() >= kEnoughRows && once == 1 && uses[row.cells[last]] == 1);
  }

  std::vector<Row> rows;
  size_t width = 0;

 private:
  size_t count_numbers(const Row& row) const {
    return static_cast<size_t>(std::ranges::count_if(numeric_, [&](size_t column) {
      return column < row.cells.size() && is_number(row.cells[column]);
    }));
  }

  bool shares_text(const Row& row) const {
    return std::ranges::any_of(rows, [&](const Row& other) {
      for (size_t i = 0; i < std::min(row.width(), other.width()); ++i) {
        if (!row.cells[i].empty() && row.cells[i] == other.cells[i]) return is_example(other);
      }
      return false;
    });
  }

  std::vector<size_t> numeric_;  // The columns that hold mostly numbers.
};

// The row number of the header, or 0.
size_t find_header(const Sample& sample) {
  const Row* header = nullptr;
  const Row* rival = nullptr;
  const auto is_whole = [&](const Row& row) { return row.width() >= sample.width; };
  for (const Row& row : sample.rows) {
    if (sample.is_example(row)) {
      if (header || !sample.may_be_heading(row)) break;
      throw Failure(
          format("row %zu may be the header or an example: pass --header-row %zu, or "
                 "--header-row 0 if there is no header",
                 row.number, row.number));
    }
    if (!sample.is_heading(row) || (header && is_whole(*header) && !is_whole(row))) continue;
    const bool follows = header && is_whole(*header) && header->number + 1 == row.number;
    rival = follows ? header : nullptr;
    header = &row;
  }
  if (rival) {
    throw Failure(
        format("rows %zu and %zu both look like the header: remove one, or pass "
               "--header-row %zu",
               rival->number, header->number, header->number));
  }
  return header ? header->number : 0;
}

std::optional<size_t> find_column(const Table& table, const std::string& text) {
  const std::string name = clean_name(text);
  for (const bool exact : {true, false}) {
    std::vector<size_t> found;
    for (size_t i = 0; table.header && i < table.width; ++i) {
      const std::string& cell = table.header->cells[i];
      if (exact ? cell == name : lower_case(cell) == lower_case(name)) found.push_back(i);
    }
    if (found.size() > 1) {
      throw Failure("several columns are called " + quote(name) + ": pass the number of one");
    }
    if (!found.empty()) return found[0];
  }
  size_t number = 0;
  const auto [stop, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || stop != name.data() + name.size()) return std::nullopt;
  return number >= 1 && number <= table.width ? std::optional(number - 1) : std::nullopt;
}

// Each text is a column's name or number, or several with commas between them.
std::vector<size_t> find_columns(const Table& table, const std::vector<std::string>& texts) {
  std::vector<size_t> columns;
  for (const std::string& text : texts) {
    for (const std::string& name :
         find_column(table, text) ? std::vector{text} : split(text, ',')) {
      const std::optional<size_t> column = find_column(table, name);
      if (!column) {
        std::vector<size_t> all;
        while (all.size() < table.width) all.push_back(all.size());
        throw Failure("there is no column " + quote(name) + ": " +
                      (table.header ? "the header has " + table.list_columns(all)
                                    : format("with no header, they are 1 to %zu", table.width)));
      }
      columns.push_back(*column);
    }
  }
  return columns;
}

bool is_identifier_name(const std::string& name) {
  constexpr std::string_view kNames[] = {"",   "#",   "id",  "idx", "index",     "row",
                                         "no", "no.", "nr.", "nr",  "unnamed: 0"};
  const std::string lower = lower_case(name);
  return std::ranges::count(kNames, lower) > 0 || lower.ends_with("_id") ||
         lower.ends_with(" id") || name.ends_with("Id");
}

struct ColumnSurvey {
  std::vector<bool> used;                               // Some cell has something in it.
  std::map<size_t, std::set<std::string>> identifiers;  // The columns that may be, and their cells.
};

ColumnSurvey survey_columns(const Table& table) {
  ColumnSurvey survey{std::vector<bool>(table.width), {}};
  for (size_t i = 0; table.header && i < table.width; ++i) {
    survey.used[i] = !table.header->cells[i].empty();
    if (is_identifier_name(table.header->cells[i])) survey.identifiers[i] = {};
  }
  RowReader reader = table.body;
  for (Row row; reader.next(row);) {
    if (row.width() > table.width || row.cells.size() < table.width) {
      const bool more = row.width() > table.width;
      throw Failure(format("row %zu has %s, and %s %zu", row.number,
                           count_of(more ? row.width() : row.cells.size(), "cell").c_str(),
                           table.header ? "the header has" : "most rows have", table.width) +
                    (more && table.separator == ','
                         ? ": a cell with a comma in it needs quotes around it"
                         : ": mend the row, or remove it"));
    }
    for (size_t i = 0; i < table.width; ++i)
      survey.used[i] = survey.used[i] || !row.cells[i].empty();
    for (auto it = survey.identifiers.begin(); it != survey.identifiers.end();) {
      // "id" says so itself. Under the other names, a fraction or a repeat shows a measurement.
      const std::string& cell = row.cells[it->first];
      const double number = parse_cell(cell, '.').value_or(parse_cell(cell, ',').value_or(0));
      const bool holds = lower_case(table.header->cells[it->first]) == "id" ||
                         (number == std::floor(number) && it->second.insert(cell).second);
      it = holds ? std::next(it) : survey.identifiers.erase(it);
    }
  }
  return survey;
}

}  // namespace

std::string Table::column_name(size_t column) const {
  const bool named = header && !header->cells[column].empty();
  return named ? quote(header->cells[column]) : std::to_string(column + 1);
}

std::string Table::list_columns(const std::vector<size_t>& columns) const {
  std::vector<std::string> names;
  for (const size_t column : columns) names.push_back(column_name(column));
  return abridge(names);
}

Table find_table(std::string_view text, std::optional<size_t> header_row) {
  const char separator = find_separator(text);
  Table table{RowReader(text, separator), separator};
  const Sample sample(table.body);
  if (sample.rows.empty()) throw Failure("the file is blank");
  if (sample.width == 0) {
    throw Failure(sample.rows.size() == 1
                      ? "it has one row, and no examples below that"
                      : format("rows %zu to %zu hold no numbers: a table needs commas, semicolons "
                               "or tabs between its cells, and numbers as the inputs",
                               sample.rows[0].number, sample.rows.back().number));
  }
  const size_t header = header_row ? *header_row : find_header(sample);
  RowReader ahead = table.body;
  for (Row row; !table.header && ahead.next(row); table.body = ahead) {
    if (row.number == header) {
      table.header = row;
    } else if (row.number < header || (header == 0 && sample.is_title(row))) {
      table.titles.push_back(row);
    } else {
      break;
    }
  }
  if (header != 0 && !table.header) {
    throw Failure(format("row %zu is blank, so --header-row cannot name it", header));
  }
  table.width = table.header ? table.header->width() : sample.width;
  return table;
}

Columns choose_columns(const Table& table, const DataOptions& options) {
  const ColumnSurvey survey = survey_columns(table);
  Columns columns{find_columns(table, options.columns), find_columns(table, options.targets), {}};
  std::set<size_t> named;
  for (const auto& list : {columns.inputs, columns.targets, find_columns(table, options.ignored)}) {
    for (const size_t column : list) {
      if (named.insert(column).second) continue;
      throw Failure("column " + table.column_name(column) +
                    " is named twice by --columns, --target and --ignore");
    }
  }
  std::vector<size_t> others;
  for (size_t column = 0; column < table.width; ++column) {
    if (named.contains(column) || !survey.used[column]) continue;
    (survey.identifiers.contains(column) ? columns.identifiers : others).push_back(column);
  }
  if (options.has_targets && columns.targets.empty() && !others.empty()) {
    columns.targets = {others.back()};
    others.pop_back();
  }
  if (columns.inputs.empty()) columns.inputs = others;
  if (columns.inputs.empty() || (options.has_targets && columns.targets.empty())) {
    throw Failure("too few columns are left: training needs one for the inputs, and a target");
  }
  return columns;
}

}  // namespace twite::cli
