#include "formats/onnx/weights.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"

namespace twite::onnx {
namespace {

using protobuf::Extent;
using protobuf::Message;
using protobuf::WireType;

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian numbers");

// Shapes, axes and scalars, which the import reads anyway, are smaller than this.
constexpr size_t kSmallBytes = 1024;

// The fields of TensorProto.
enum Field : uint32_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

struct ElementType {
  const char* name;
  DType dtype = DType::kUnknown;
  Field list = kInt32Data;  // Where the elements are, if not in raw_data.
};

// By TensorProto.DataType.
constexpr ElementType kElementTypes[] = {
    {"undefined"},
    {"float32", DType::kF32, kFloatData},
    {"uint8", DType::kU8},
    {"int8", DType::kI8},
    {"uint16", DType::kU16},
    {"int16", DType::kI16},
    {"int32", DType::kI32},
    {"int64", DType::kI64, kInt64Data},
    {"string"},
    {"bool", DType::kBool},
    {"float16", DType::kF16},
    {"float64", DType::kF64, kDoubleData},
    {"uint32", DType::kU32, kUint64Data},
    {"uint64", DType::kU64, kUint64Data},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::kBF16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::kU4},
    {"int4", DType::kI4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
    {"float6e2m3"},
    {"float6e3m2"},
};

const ElementType* find_element_type(int64_t number) {
  return number >= 0 && number < std::ssize(kElementTypes) ? &kElementTypes[number] : nullptr;
}

WireType element_of(Field list) {
  if (list == kFloatData) return WireType::kFixed32;
  return list == kDoubleData ? WireType::kFixed64 : WireType::kVarint;
}

uint64_t parse_number(const std::string& key, const std::string& text) {
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    fail(Code::kInvalidModel, "its external ", key, ' ', quote(text), " is no number");
  }
  return number;
}

[[noreturn]] void fail_amount(DType dtype, const Dims& shape) {
  fail(Code::kInvalidModel, "it has the wrong amount of data for ", dtype, ' ', shape);
}

// Each number holds the bits of one element, or of two that have 4 bits.
Tensor decode_list(Message message, Field list, DType dtype, const Dims& shape) {
  Tensor tensor(dtype, shape);
  const size_t width = byte_size(dtype, 1);
  const size_t bytes = byte_size(dtype, tensor.count());
  size_t filled = 0;
  while (message.next()) {
    if (message.field() != list) continue;
    for (auto numbers = message.numbers(element_of(list)); !numbers.done(); filled += width) {
      if (filled == bytes) fail_amount(dtype, shape);
      uint64_t bits = numbers.take();
      if (dtype == DType::kBool) bits = bits != 0 ? 1 : 0;
      std::memcpy(tensor.data() + filled, &bits, width);
    }
  }
  if (filled != bytes) fail_amount(dtype, shape);
  return tensor;
}

// Zeros, but for `values` at the ascending row-major `positions`.
class SparseConstant final : public Constant {
 public:
  SparseConstant(const Dims& shape, uint64_t fingerprint, Tensor values,
                 std::vector<int64_t> positions)
      : Constant(values.dtype(), shape, fingerprint),
        values_(std::move(values)),
        positions_(std::move(positions)) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    std::memset(target, 0, byte_size(dtype(), count));
    auto at = std::lower_bound(positions_.begin(), positions_.end(), first);
    for (; at != positions_.end() && *at < first + count; ++at) {
      const int64_t i = at - positions_.begin();
      if (is_float(dtype())) {
        store_float(dtype(), target, *at - first, load_float(dtype(), values_.data(), i));
      } else {
        store_int(dtype(), target, *at - first, load_int(dtype(), values_.data(), i));
      }
    }
  }

 private:
  Tensor values_;
  std::vector<int64_t> positions_;
};

// The indices are either positions already, or a row of coordinates for each value.
std::vector<int64_t> sparse_positions(const Constant& indices, int64_t count, const Dims& shape) {
  const Dims sizes = indices.shape().size() == 1 ? Dims{element_count(shape)} : shape;
  if (!is_integer(indices.dtype()) || indices.count() != checked_mul(count, sizes.size())) {
    fail(Code::kInvalidModel, "its indices ", indices.shape(), " do not fit its values");
  }
  const std::vector<int64_t> coordinates = indices.load().to_ints();
  auto next = coordinates.begin();
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (int64_t size : sizes) {
      const int64_t index = *next++;
      if (index < 0 || index >= size) fail(Code::kInvalidModel, "an index is outside ", shape);
      position = checked_add(checked_mul(position, size), index);
    }
    if (i > 0 && position <= positions.back())
      fail(Code::kInvalidModel, "its indices do not ascend");
    positions.push_back(position);
  }
  return positions;
}

}  // namespace

DType dtype_of(int64_t element_type) {
  const ElementType* type = find_element_type(element_type);
  return type != nullptr ? type->dtype : DType::kUnknown;
}

std::string element_type_name(int64_t element_type) {
  const ElementType* type = find_element_type(element_type);
  return type != nullptr ? type->name : str("number ", element_type);
}

std::pair<std::string, std::string> parse_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    if (message.field() == 1) entry.first = message.text();
    if (message.field() == 2) entry.second = message.text();
  }
  return entry;
}

struct WeightReader::Header {
  const ElementType* type = nullptr;
  Dims shape;
  size_t bytes = 0;
  std::vector<std::pair<std::string, std::string>> external_entries;
};

TensorProto WeightReader::dense(const Message& message) {
  TensorProto tensor;
  Header header;
  std::vector<int64_t> dims;
  bool is_external = false;
  bool is_segment = false;
  for (Message cursor = message; cursor.next();) {
    const uint32_t field = cursor.field();
    if (field == kDims) cursor.append_to(dims);
    if (field == kDataType) tensor.element_type = cursor.integer();
    if (field == kName) tensor.name = cursor.text();
    if (field == kExternalData) header.external_entries.push_back(parse_entry(cursor.message()));
    if (field == kDataLocation) is_external = cursor.integer() == 1;
    is_segment |= field == kSegment;
  }
  if (dtype_of(tensor.element_type) == DType::kUnknown) return tensor;
  const auto describe = [&] { return str("weight ", quote(tensor.name)); };
  tensor.constant = in_context(describe, [&] {
    if (is_segment) fail(Code::kUnsupported, "tensors stored in segments are not supported");
    header.type = find_element_type(tensor.element_type);
    header.shape = Dims(dims);
    header.bytes = byte_size(header.type->dtype, element_count(header.shape));
    return is_external ? external(header) : embedded(header, message);
  });
  return tensor;
}

ConstantPtr WeightReader::embedded(const Header& header, const Message& message) {
  const DType dtype = header.type->dtype;
  const Field list = header.type->list;
  std::optional<Extent> plain;  // The elements, where they lie as they do in memory.
  Extent piece;
  uint64_t list_bytes = 0;
  for (Message cursor = message; cursor.next();) {
    if (cursor.field() == kRawData && cursor.bytes().size > 0) plain = cursor.bytes();
    if (cursor.field() != list) continue;
    piece = cursor.payload();
    list_bytes += piece.size;
  }
  if (!plain && element_of(list) != WireType::kVarint && piece.size == list_bytes) plain = piece;
  if (!plain) {
    // Checked first, so that a few bytes cannot make us allocate much.
    if (header.bytes / byte_size(dtype, 1) > list_bytes) fail_amount(dtype, header.shape);
    return constant_from(decode_list(message, list, dtype, header.shape));
  }
  if (plain->size != header.bytes) fail_amount(dtype, header.shape);
  if (header.bytes > kSmallBytes) {
    return stored_constant(stream_.source(), plain->offset, dtype, header.shape);
  }
  Tensor tensor(dtype, header.shape);
  stream_.read(*plain, tensor.data());
  return constant_from(std::move(tensor));
}

ConstantPtr WeightReader::external(const Header& header) {
  const DType dtype = header.type->dtype;
  std::string location;
  uint64_t offset = 0;
  for (const auto& [key, value] : header.external_entries) {
    if (key == "location") location = value;
    if (key == "offset") offset = parse_number(key, value);
    if (key == "length" && parse_number(key, value) != header.bytes)
      fail_amount(dtype, header.shape);
  }
  const SourcePtr file = external_file(location);
  if (offset > file->size() || header.bytes > file->size() - offset) {
    fail(Code::kInvalidModel, "the external data file ", file->description(),
         " is truncated, or belongs to another model: it has ", file->size(),
         " bytes, and the weight takes ", header.bytes, " from byte ", offset);
  }
  const ConstantPtr stored = stored_constant(file, offset, dtype, header.shape);
  return header.bytes > kSmallBytes ? stored : constant_from(stored->load());
}

SourcePtr WeightReader::external_file(const std::string& location) {
  if (location.empty()) fail(Code::kInvalidModel, "it is external, but names no file");
  std::weak_ptr<const Source>& known = files_[location];
  latest_file_ = known.lock();
  if (!latest_file_) known = latest_file_ = data_files_.open(location);
  return latest_file_;
}

TensorProto WeightReader::sparse(Message message) {
  enum { kValues = 1, kIndices = 2, kShape = 3 };
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dims;
  while (message.next()) {
    if (message.field() == kValues) values = dense(message.message());
    if (message.field() == kIndices) indices = dense(message.message());
    if (message.field() == kShape) message.append_to(dims);
  }
  if (!values.constant) return values;
  const auto describe = [&] { return str("sparse weight ", quote(values.name)); };
  values.constant = in_context(describe, [&] {
    if (!indices.constant) fail(Code::kInvalidModel, "it has no indices");
    const Dims shape(dims);
    constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;
    uint64_t fingerprint =
        values.constant->fingerprint() * kMixer + indices.constant->fingerprint();
    for (int64_t size : shape) fingerprint = fingerprint * kMixer + static_cast<uint64_t>(size);
    return std::make_shared<SparseConstant>(
        shape, fingerprint, values.constant->load(),
        sparse_positions(*indices.constant, values.constant->count(), shape));
  });
  return values;
}

}  // namespace twite::onnx
