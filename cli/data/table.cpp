// A table's cells become examples. A row is never dropped or guessed at: it is used, or it is
// named.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "data/readers.h"
#include "data/table_layout.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

std::string name_cell(const Table& table, const Row& row, size_t column) {
  return format("row %zu, column %s", row.number, table.column_name(column).c_str());
}

std::string show_cell(const Table& table, const Row& row, size_t column) {
  return name_cell(table, row, column) + " has " + quote(shorten(row.cells[column]));
}

// One mark serves the whole file. 1.5 and 1,5 each show it, and 1.234 and 1,234 do not.
char find_decimal_mark(const Table& table, const std::vector<size_t>& columns) {
  std::string point;
  std::string comma;
  std::string unclear;
  RowReader reader = table.body;
  for (Row row; reader.next(row);) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const bool with_point = parse_cell(cell, '.').has_value();
      const bool with_comma = parse_cell(cell, ',').has_value();
      // Where commas are the custom for decimals, they do not separate cells.
      const bool plain = table.separator == ',' && cell.find(',') == std::string::npos;
      if ((!with_point && !with_comma) || (with_point && with_comma && plain)) continue;
      std::string& first = !with_comma ? point : !with_point ? comma : unclear;
      if (first.empty()) first = show_cell(table, row, column);
    }
  }
  if (!point.empty() && !comma.empty()) {
    throw Failure(point + ", but " + comma + ": write all decimals with a point, or with a comma");
  }
  if (point.empty() && comma.empty() && !unclear.empty()) {
    throw Failure(unclear + ", which may be a fraction or thousands: say which mark is for " +
                  "decimals, with --decimal point or --decimal comma");
  }
  return comma.empty() ? '.' : ',';
}

// Text among numbers is more likely a slip than a class, and so is a number among text.
bool holds_text(const Table& table, size_t column) {
  size_t counts[2] = {};
  std::string firsts[2];
  RowReader reader = table.body;
  for (Row row; reader.next(row);) {
    if (is_missing(row.cells[column])) continue;
    const size_t text = is_number(row.cells[column]) ? 0 : 1;
    if (counts[text]++ == 0) firsts[text] = show_cell(table, row, column);
  }
  if (counts[0] == 0 || counts[1] == 0) return counts[1] > 0;
  const bool mostly_text = counts[1] > counts[0];
  throw Failure(firsts[mostly_text ? 0 : 1] + ", where most rows have " +
                (mostly_text ? "text" : "a number") +
                ": mend it, or list the classes with --labels FILE");
}

bool is_called_total(const Row& row) {
  constexpr std::string_view kWords[] = {"total", "totals", "grand total", "sum", "average"};
  std::string word = lower_case(row.first_text());
  if (word.ends_with(':')) word.pop_back();
  return std::ranges::count(kWords, word) > 0;
}

// Such as $12, 12% and 12.5 kg, but not such as class12 and 12a.
bool is_quantity(std::string_view text) {
  const size_t first = text.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const size_t end = text.find_last_of("0123456789") + 1;
  const std::string_view number = text.substr(first, end - first);
  const auto has = [&](std::string_view sign) { return text.find(sign) != std::string_view::npos; };
  return is_number(number) && (number.find_first_of(".,") != std::string_view::npos ||
                               (first == 0 && text.substr(end).starts_with(' ')) || has("$") ||
                               has("€") || has("£") || has("¥") || has("%"));
}

class ExampleReader {
 public:
  ExampleReader(const Table& table, const Columns& columns, const DataOptions& options)
      : table_(table), columns_(columns), listed_(options.named_classes) {
    text_ = columns.targets.size() == 1 && (listed_ || holds_text(table, columns.targets[0]));
    std::vector<size_t> numeric = columns.inputs;
    if (!text_) numeric.insert(numeric.end(), columns.targets.begin(), columns.targets.end());
    mark_ = options.decimal_mark ? *options.decimal_mark : find_decimal_mark(table, numeric);
  }

  void read(Dataset& data) {
    RowReader reader = table_.body;
    Row last;
    for (Row row; reader.next(row); std::swap(row, last)) {
      for (const size_t column : columns_.inputs) inputs_.push_back(number(row, column, data));
      for (const size_t column : columns_.targets) {
        if (text_) {
          names_.push_back(class_name(row, column));
        } else {
          targets_.push_back(number(row, column, data));
        }
      }
      data.rows.push_back(row.number);
      if (is_called_total(row)) ++called_total_;
    }
    if (data.rows.empty()) throw Failure("it has no examples below its header");
    check_total(last, data.rows.size());

    const auto count = static_cast<int64_t>(data.rows.size());
    data.inputs.push_back(
        make_array(inputs_, {count, static_cast<int64_t>(columns_.inputs.size())}));
    if (text_) {
      data.set_text_targets(names_, true);
      check_classes(data);
    } else if (!columns_.targets.empty()) {
      data.targets = make_array(targets_, {count, static_cast<int64_t>(columns_.targets.size())});
    }
    if (mark_ == ',') data.notes.emplace_back("read with decimal commas");
  }

 private:
  double number(const Row& row, size_t column, const Dataset& data) const {
    const std::string& cell = row.cells[column];
    if (const std::optional<double> value = parse_cell(cell, mark_)) {
      if (std::abs(*value) <= FLT_MAX) return *value;
      throw Failure(show_cell(table_, row, column) + ", which is too large for float32");
    }
    if (lower_case(cell) == "true") return 1;
    if (lower_case(cell) == "false") return 0;
    if (is_missing(cell)) refuse_missing(row, column);
    std::string message = show_cell(table_, row, column) + ", which is not a number: mend it";
    if (data.rows.empty()) {
      message += ", leave the column out with --ignore, or make it the target with --target";
      if (!table_.header)
        message += format("\n  if it is the header: --header-row %zu", row.number);
    }
    throw Failure(message);
  }

  [[noreturn]] void refuse_missing(const Row& row, size_t column) const {
    throw Failure((row.cells[column].empty() ? name_cell(table_, row, column) + " is empty"
                                             : show_cell(table_, row, column) + ", not a value") +
                  ": fill it in, remove the row, or leave the column out with --ignore");
  }

  std::string class_name(const Row& row, size_t column) {
    const std::string& cell = row.cells[column];
    if (cell.empty() || (!listed_ && is_missing(cell))) refuse_missing(row, column);
    if (!is_utf8(cell)) {
      throw Failure(show_cell(table_, row, column) + ", which is not UTF-8: save it as UTF-8");
    }
    const auto separators = static_cast<size_t>(std::ranges::count(cell, table_.separator));
    if (row.spans_lines && separators + 1 >= table_.width) {
      throw Failure(name_cell(table_, row, column) +
                    " has a quote that takes in the next row: remove it");
    }
    const auto& [spelling, first] =
        spellings_.try_emplace(lower_case(cell), cell, row.number).first->second;
    if (!listed_ && spelling != cell) {
      throw Failure(show_cell(table_, row, column) + format(", and row %zu has ", first) +
                    quote(spelling) + ": spell them alike, or list both with --labels FILE");
    }
    return cell;
  }

  // A spreadsheet's last row often sums up the others.
  void check_total(const Row& last, size_t count) const {
    const size_t width = columns_.inputs.size();
    bool sums = count > 4;
    bool large = false;  // Zeros and ones add up by chance.
    for (size_t column = 0; column < width && sums; ++column) {
      double sum = 0;
      for (size_t row = 0; row + 1 < count; ++row) sum += inputs_[row * width + column];
      sums = std::abs(inputs_[(count - 1) * width + column] - sum) <= 1e-6 * std::abs(sum);
      large = large || (width > 1 && std::abs(sum) > 1);
    }
    if ((sums && large) || (called_total_ == 1 && is_called_total(last))) {
      throw Failure(format("row %zu sums up the rows above it: remove it", last.number));
    }
  }

  void check_classes(const Dataset& data) const {
    if (listed_) return;
    const auto quantities = static_cast<size_t>(std::ranges::count_if(names_, is_quantity));
    if (2 * quantities > names_.size()) {
      const auto first =
          static_cast<size_t>(std::ranges::find_if(names_, is_quantity) - names_.begin());
      throw Failure(format("row %zu has the target ", data.rows[first]) +
                    quote(shorten(names_[first])) +
                    ": remove the units from a quantity, or list the classes with --labels FILE");
    }
    constexpr size_t kFewRows = 20;
    if (names_.size() <= kFewRows || 10 * data.classes.size() < 9 * names_.size()) return;
    throw Failure("column " + table_.column_name(columns_.targets[0]) + " has other text in " +
                  "nearly every row, so it holds no classes: name the target with --target");
  }

  const Table& table_;
  const Columns& columns_;
  bool listed_;
  bool text_ = false;
  char mark_ = '.';
  size_t called_total_ = 0;  // A word that recurs is a value like any other.
  std::vector<double> inputs_, targets_;
  std::vector<std::string> names_;
  std::map<std::string, std::pair<std::string, size_t>> spellings_;  // With their first rows.
};

void describe_table(const Table& table, const Columns& columns, Dataset& data) {
  for (const Row& title : table.titles) {
    data.notes.push_back(format("passed over row %zu, above the table: ", title.number) +
                         quote(shorten(title.first_text())));
  }
  if (!table.header) data.notes.emplace_back("no header, so the columns go by their numbers");
  if (!columns.identifiers.empty()) {
    data.notes.push_back("left out column " + table.list_columns(columns.identifiers) +
                         ", which only identifies the rows");
  }
  data.notes.push_back("inputs: " + table.list_columns(columns.inputs));
  if (!columns.targets.empty()) {
    data.notes.push_back("target: " + table.list_columns(columns.targets));
  }
  if (!table.header) return;
  for (const size_t i : columns.inputs) data.input_columns.push_back(table.header->cells[i]);
  for (const size_t i : columns.targets) data.target_columns.push_back(table.header->cells[i]);
}

}  // namespace

Dataset read_table(const std::string& path, std::string bytes, const DataOptions& options) {
  return about_file(path, [&] {
    const std::string text = decode_table(std::move(bytes));
    const Table table = find_table(text, options.header_row);
    const Columns columns = choose_columns(table, options);
    Dataset data{.kind = DataKind::kTable, .path = path};
    describe_table(table, columns, data);
    ExampleReader(table, columns, options).read(data);
    return data;
  });
}

}  // namespace twite::cli
