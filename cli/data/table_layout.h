// Where a table starts in its file, and which of its columns are for what.
#pragma once

#include "data/csv.h"
#include "data/dataset.h"

namespace twite::cli {

struct Table {
  RowReader body;  // At the first example.
  char separator = ',';
  std::optional<Row> header;
  std::vector<Row> titles;  // The rows above all that.
  size_t width = 0;

  // `"Species"`, or `5` if it has no name.
  std::string column_name(size_t column) const;
  std::string list_columns(const std::vector<size_t>& columns) const;
};

// A row is taken for a title or the header only if it cannot be an example.
Table find_table(std::string_view text, std::optional<size_t> header_row);

struct Columns {
  std::vector<size_t> inputs, targets;
  std::vector<size_t> identifiers;  // Left out without being asked, since they only name the rows.
};

Columns choose_columns(const Table& table, const DataOptions& options);

}  // namespace twite::cli
