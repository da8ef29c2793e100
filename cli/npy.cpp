#include "npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "failure.h"
#include "files.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMostAxes = 64;  // NumPy's own limit.

struct Type {
  std::string_view code;
  DType dtype;
};
constexpr Type kTypes[] = {
    {"f4", DType::kFloat32}, {"f2", DType::kFloat16}, {"f8", DType::kFloat64},
    {"i1", DType::kInt8},    {"u1", DType::kUint8},   {"i2", DType::kInt16},
    {"u2", DType::kUint16},  {"i4", DType::kInt32},   {"u4", DType::kUint32},
    {"i8", DType::kInt64},   {"u8", DType::kUint64},  {"b1", DType::kBool},
};

struct Header {
  std::string_view descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads the little of Python's syntax that a header may use.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    require(take("{"));
    while (!take("}")) {
      const std::string_view key = string();
      require(take(":"));
      if (key == "descr") {
        if (take("[")) throw Failure("it holds records: save one field as an array of numbers");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        require(*fortran_order || take("False"));
      } else {
        require(key == "shape");
        shape = sizes();
      }
      take(",");
    }
    if (!descr || !fortran_order || !shape) throw Failure(kDamaged);
    return {*descr, *fortran_order, *shape};
  }

 private:
  static constexpr const char* kDamaged = "its .npy header is damaged: save the array again";

  static void require(bool holds) {
    if (!holds) throw Failure(kDamaged);
  }

  void skip_space() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\n"), text_.size()));
  }

  bool take(std::string_view token) {
    skip_space();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  std::string_view string() {
    const bool single = take("'");
    require(single || take("\""));
    const size_t end = text_.find(single ? '\'' : '"');
    require(end != std::string_view::npos);
    const std::string_view value = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return value;
  }

  std::vector<int64_t> sizes() {
    std::vector<int64_t> shape;
    require(take("("));
    while (!take(")")) {
      int64_t size = 0;
      const auto [stop, error] = std::from_chars(text_.data(), text_.data() + text_.size(), size);
      require(error == std::errc() && size >= 0 && shape.size() < kMostAxes);
      shape.push_back(size);
      text_.remove_prefix(static_cast<size_t>(stop - text_.data()));
      take("L");  // Python 2 wrote that after a long integer.
      take(",");
    }
    return shape;
  }

  std::string_view text_;
};

std::string_view header_text(std::string_view bytes) {
  const auto need = [&](uint64_t size) {
    if (bytes.size() < size) throw Failure("it is cut short, inside its .npy header");
  };
  need(kMagic.size() + 2);
  const int version = static_cast<uint8_t>(bytes[kMagic.size()]);
  if (version < 1 || version > 3) {
    throw Failure(format("it is a .npy file of version %d, and Twite reads 1 to 3", version));
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  const size_t start = kMagic.size() + 2 + length_bytes;
  need(start);
  uint32_t length = 0;
  std::memcpy(&length, &bytes[start - length_bytes], length_bytes);
  need(uint64_t{start} + length);
  return bytes.substr(start, length);
}

DType parse_type(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    throw Failure("it holds pickled Python objects, which are never loaded: save plain numbers");
  }
  const Type* type = std::ranges::find(kTypes, code, &Type::code);
  if (type == std::end(kTypes)) {
    throw Failure("its element type is " + quote(descr) + ": save floats, integers or booleans");
  }
  return type->dtype;
}

// Walks the column-major source in order, and steps the row-major position along with it.
std::string to_row_major(const Array& array, size_t item) {
  const size_t rank = array.shape.size();
  const std::vector<size_t> sizes(array.shape.begin(), array.shape.end());
  std::vector<size_t> strides(rank, item);
  for (size_t axis = rank; axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  std::vector<size_t> index(rank);
  std::string moved(array.bytes.size(), '\0');
  for (size_t from = 0, to = 0; from < moved.size(); from += item) {
    std::memcpy(&moved[to], &array.bytes[from], item);
    for (size_t axis = 0; axis < rank; ++axis) {
      to += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      to -= strides[axis] * sizes[axis];
      index[axis] = 0;
    }
  }
  return moved;
}

std::string make_header(std::string_view code, Span<const int64_t> shape) {
  constexpr size_t kAlignment = 64;
  std::string dict = "{'descr': '<" + std::string(code) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : shape) dict += std::to_string(size) + ", ";
  dict += "), }";
  const size_t unpadded = kMagic.size() + 4 + dict.size() + 1;
  dict.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ');
  dict += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dict.size() & 0xFF),
                                          static_cast<char>(dict.size() >> 8)};
  return std::string(kMagic) + version_and_length + dict;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Array parse_npy(std::string bytes) {
  const std::string_view text = header_text(bytes);
  const Header header = HeaderParser(text).parse();
  const DType dtype = parse_type(header.descr);
  const bool big_endian = header.descr.starts_with('>');
  bytes.erase(0, static_cast<size_t>(text.data() - bytes.data()) + text.size());
  Array array{dtype, header.shape, std::move(bytes)};
  check_size(array);

  if (big_endian) swap_byte_order(array);
  if (header.fortran_order) array.bytes = to_row_major(array, bits_of(dtype) / 8);
  return array;
}

void write_npy(const std::string& path, const TensorView& tensor) {
  const Type* type = std::ranges::find(kTypes, tensor.dtype(), &Type::dtype);
  if (type != std::end(kTypes)) {
    const std::string_view data(static_cast<const char*>(tensor.data()), tensor.bytes());
    write_file(path, {make_header(type->code, tensor.shape()), data});
    return;
  }
  std::string widened;
  for (size_t i = 0, count = element_count(tensor); i < count; ++i) {
    widened += encode_element(DType::kFloat32, element_at(tensor, i));
  }
  write_file(path, {make_header("f4", tensor.shape()), widened});
}

std::vector<std::string> write_npy_files(const std::string& folder, const Tensors& tensors) {
  std::vector<std::string> names;
  for (const TensorView tensor : tensors) names.emplace_back(tensor.name());
  std::vector<std::string> files = safe_file_names(names);
  create_folder(folder);
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] += ".npy";
    write_npy((to_path(folder) / to_path(files[i])).string(), tensors[i]);
  }
  return files;
}

}  // namespace twite::cli
