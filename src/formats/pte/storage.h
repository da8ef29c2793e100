// Where a program's bytes are: in its FlatBuffer, in the segments after that, or in a .ptd file.
#pragma once

#include <optional>
#include <unordered_map>

#include "base/dims.h"
#include "formats/data_files.h"
#include "formats/flatbuffer.h"
#include "formats/xnnpack/xnnpack.h"

namespace twite::pte {

using flatbuffer::Table;
using xnnpack::Range;

// What a file holds under a key.
struct Named {
  Range range;          // Without a source if it is missing.
  Table layout;         // The element type and the sizes, if the file says what tensor it is.
  int first_field = 0;  // The element type's in `layout`. The sizes are the next.
};

class Storage {
 public:
  // Fails with kInvalidModel for a truncated file.
  Storage(SourcePtr source, DataFiles data_files);

  std::vector<Table> methods() const;

  Range constant(uint32_t index) const;
  Range initial_value(uint64_t group, uint32_t index) const;  // Of a tensor that may change.
  Range blob(const Table& reference) const;                   // Of a delegate.

  // A program does not name its data files, so those with the usual names are opened as needed.
  // Only while the model is being loaded, since a resolver lasts no longer.
  Named find(const std::string& key);

  // What was not found and where it was looked for, or nothing. It starts anew with each call.
  std::string take_missing();

 private:
  Range inside(const Table& offsets, uint32_t index) const;
  void open_data_file(const std::string& name);

  SourcePtr source_;
  DataFiles data_files_;
  Table root_;
  std::vector<Range> segments_;
  std::vector<Table> constants_;  // Only old files have these.
  std::vector<Table> blobs_;
  std::vector<Table> initial_values_;
  std::unordered_map<std::string, Named> named_;
  std::vector<std::string> untried_;  // The next is the last.
  std::vector<std::string> tried_;    // What came of each.
  std::vector<std::string> missing_;
};

// Fails with kInvalidModel for an index outside the list.
size_t index_in(int64_t index, size_t count, const char* what);

}  // namespace twite::pte
