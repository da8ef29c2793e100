#include "base/dtype.h"

#include <array>
#include <cstddef>

#include "base/checked.h"

namespace twite {
namespace {

enum class Kind : uint8_t { kOther, kFloat, kSigned, kUnsigned };

struct Row {
  const char* name;
  uint8_t bits;
  Kind kind;
};

// In the order of DType.
constexpr std::array<Row, kDTypeCount> kRows = {{
    {"unknown", 0, Kind::kOther},
    {"float32", 32, Kind::kFloat},
    {"float16", 16, Kind::kFloat},
    {"bfloat16", 16, Kind::kFloat},
    {"float64", 64, Kind::kFloat},
    {"int8", 8, Kind::kSigned},
    {"uint8", 8, Kind::kUnsigned},
    {"int16", 16, Kind::kSigned},
    {"uint16", 16, Kind::kUnsigned},
    {"int32", 32, Kind::kSigned},
    {"uint32", 32, Kind::kUnsigned},
    {"int64", 64, Kind::kSigned},
    {"uint64", 64, Kind::kUnsigned},
    {"bool", 8, Kind::kOther},
    {"int4", 4, Kind::kSigned},
    {"uint4", 4, Kind::kUnsigned},
}};

const Row& row(DType dtype) { return kRows[static_cast<size_t>(dtype)]; }

}  // namespace

const char* dtype_name(DType dtype) { return row(dtype).name; }
int dtype_bits(DType dtype) { return row(dtype).bits; }
bool is_float(DType dtype) { return row(dtype).kind == Kind::kFloat; }
bool is_signed(DType dtype) { return row(dtype).kind == Kind::kSigned || is_float(dtype); }
bool is_integer(DType dtype) {
  return row(dtype).kind == Kind::kSigned || row(dtype).kind == Kind::kUnsigned;
}

size_t byte_size(DType dtype, int64_t count) {
  const int64_t bytes = ceil_div(checked_mul(count, dtype_bits(dtype)), 8);
  // No object can be larger than the distance between two pointers.
  return checked_cast<size_t>(checked_cast<ptrdiff_t>(bytes));
}

void append(std::string& out, DType dtype) { out += dtype_name(dtype); }

}  // namespace twite
