// A reader of FlatBuffers that checks every access. Whatever lies outside is kInvalidModel.
//
// It knows no schema: a field is found by its number, which is its place in the table's
// declaration. A union takes two numbers, its tag's and then its value's. The bytes stay in their
// source, and a large vector is handed on as an Extent, unread.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/source.h"

namespace twite::flatbuffer {

struct Extent {
  uint64_t offset = 0;  // In the source.
  uint64_t size = 0;    // In bytes.
};

// About what an importer makes of one table, for the limit on the size of a file's structure.
inline constexpr uint64_t kTableBytes = 256;

class Bytes;

// Cheap to copy, and safe to read from many threads. The default one is absent: it has no fields.
class Table {
 public:
  Table() = default;

  // The root of the FlatBuffer that lies in `extent`.
  static Table root(SourcePtr source, Extent extent);

  explicit operator bool() const { return bytes_ != nullptr; }
  bool has(int field) const { return place_of(field) != 0; }
  int field_count() const { return field_count_; }  // None from this number on is there.

  // A number, or an enum as its underlying type. A bool is a uint8_t.
  template <class T>
  T scalar(int field, T fallback = 0) const {
    read_field(field, &fallback, sizeof(T));
    return fallback;
  }

  // What is absent is empty.
  Table table(int field) const;
  std::string text(int field) const;
  Extent extent(int field, size_t element_bytes = 1) const;              // Of a vector's elements.
  std::vector<int64_t> ints(int field, size_t element_bytes = 4) const;  // Signed ones.
  std::vector<float> floats(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  Table(std::shared_ptr<const Bytes> bytes, uint64_t place);

  uint64_t place_of(int field) const;  // 0 if it is absent.
  void read_field(int field, void* target, size_t bytes) const;

  std::shared_ptr<const Bytes> bytes_;
  uint64_t place_ = 0;
  uint64_t vtable_ = 0;
  int field_count_ = 0;
};

}  // namespace twite::flatbuffer
