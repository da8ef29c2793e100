// A file is the length of its header in 8 bytes, the header in JSON, and the tensors' bytes, which
// have neither gaps nor overlaps. All is little-endian.

#include "formats/safetensors/safetensors.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/utf8.h"
#include "formats/json.h"

namespace twite::safetensors {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr uint64_t kLongestHeader = 100'000'000;  // Other readers accept no more.

constexpr std::pair<DType, std::string_view> kTypeNames[] = {
    {DType::kF32, "F32"},   {DType::kF16, "F16"}, {DType::kBF16, "BF16"}, {DType::kF64, "F64"},
    {DType::kI8, "I8"},     {DType::kU8, "U8"},   {DType::kI16, "I16"},   {DType::kU16, "U16"},
    {DType::kI32, "I32"},   {DType::kU32, "U32"}, {DType::kI64, "I64"},   {DType::kU64, "U64"},
    {DType::kBool, "BOOL"},
};

// ---- Writing

std::string json_text(std::string_view text) {
  if (!is_utf8(text)) {
    fail(Code::kInvalidArgument, "a safetensors file cannot hold the text ", quote(text),
         ", which is not UTF-8");
  }
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    if (byte < ' ') {
      out += str("\\u00", kHex[byte >> 4], kHex[byte & 15U]);
    } else {
      if (letter == '"' || letter == '\\') out += '\\';
      out += letter;
    }
  }
  return out + '"';
}

std::string_view type_name(const Contents::Entry& entry) {
  for (const auto& [dtype, name] : kTypeNames) {
    if (dtype == entry.dtype) return name;
  }
  fail(Code::kUnsupported, "a safetensors file cannot hold ", quote(entry.name), ", which is ",
       entry.dtype);
}

size_t bytes_of(const Contents::Entry& entry) {
  return byte_size(entry.dtype, element_count(entry.shape));
}

// The widest elements come first, so that each tensor is aligned for a reader that maps the file.
std::vector<const Contents::Entry*> in_file_order(const Contents& contents) {
  std::vector<const Contents::Entry*> entries;
  std::set<std::string_view> names;
  for (const Contents::Entry& entry : contents.tensors) {
    if (entry.name == kMetadataKey) {
      fail(Code::kInvalidArgument, "safetensors reserves the name ", quote(entry.name));
    }
    if (!names.insert(entry.name).second) {
      fail(Code::kInvalidArgument, "two tensors have the name ", quote(entry.name));
    }
    entries.push_back(&entry);
  }
  std::sort(entries.begin(), entries.end(), [](const auto* a, const auto* b) {
    const int a_bits = dtype_bits(a->dtype);
    const int b_bits = dtype_bits(b->dtype);
    return a_bits != b_bits ? a_bits > b_bits : a->name < b->name;
  });
  return entries;
}

// ---- Reading

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  fail(Code::kInvalidModel, parts...);
}

std::string read_header(const Source& source) {
  uint8_t head[9] = {};
  if (source.size() == 0) reject(source.description(), " is empty");
  source.read(0, head, static_cast<size_t>(std::min<uint64_t>(sizeof head, source.size())));
  uint64_t length = 0;
  for (int i = 7; i >= 0; --i) length = length << 8 | head[i];
  const bool has_head = source.size() >= sizeof head;
  if (length > kLongestHeader || (has_head && head[8] != '{')) {
    reject(source.description(), " is not a safetensors file");
  }
  if (!has_head || length > source.size() - 8) {
    reject(source.description(), " is cut short: it ends inside its header, after ", source.size(),
           " bytes");
  }
  std::string header(static_cast<size_t>(length), '\0');
  source.read(8, header.data(), header.size());
  return header;
}

struct Stored {
  std::string name;
  DType dtype = DType::kUnknown;
  Dims shape;
  int64_t begin = 0;
  int64_t end = 0;
};

Stored stored_from(const Json& json) {
  Stored stored{json.key()};
  const std::string& type = json["dtype"].text();
  for (const auto& [dtype, name] : kTypeNames) {
    if (name == type) stored.dtype = dtype;
  }
  if (stored.dtype == DType::kUnknown) reject("Twite has no element type ", quote(type));
  for (const Json& size : json["shape"].items()) stored.shape.push_back(size.integer());
  const std::vector<Json>& offsets = json["data_offsets"].items();
  if (offsets.size() != 2) reject("it has ", offsets.size(), " offsets, not 2");
  stored.begin = offsets[0].integer();
  stored.end = offsets[1].integer();
  const int64_t bytes = checked_mul(element_count(stored.shape), dtype_bits(stored.dtype) / 8);
  if (stored.begin < 0 || stored.end < stored.begin || stored.end - stored.begin != bytes) {
    reject(stored.dtype, ' ', stored.shape, " takes ", bytes, " bytes, but its offsets are ",
           stored.begin, " and ", stored.end);
  }
  return stored;
}

// Gives the tensors in the order of their bytes.
std::vector<Stored> parse_header(std::string_view header,
                                 std::map<std::string, std::string>& metadata) {
  if (!is_utf8(header)) reject("its header is not UTF-8");
  const Json json = Json::parse(header);
  std::vector<Stored> tensors;
  std::set<std::string_view> names;
  for (const Json& member : json.members()) {
    if (!names.insert(member.key()).second) reject("it lists ", quote(member.key()), " twice");
    if (member.key() != kMetadataKey) {
      tensors.push_back(in_context([&] { return str("tensor ", quote(member.key())); },
                                   [&] { return stored_from(member); }));
    } else if (!member.is(Json::Kind::kNull)) {
      for (const Json& item : member.members()) {
        if (!metadata.emplace(item.key(), item.text()).second) {
          reject("its metadata lists ", quote(item.key()), " twice");
        }
      }
    }
  }
  std::sort(tensors.begin(), tensors.end(), [](const Stored& a, const Stored& b) {
    return std::tie(a.begin, a.end) < std::tie(b.begin, b.end);
  });
  int64_t end = 0;
  for (const Stored& tensor : tensors) {
    if (tensor.begin != end) {
      reject("tensor ", quote(tensor.name), " starts at ", tensor.begin,
             ", but what comes before it ends at ", end);
    }
    end = tensor.end;
  }
  return tensors;
}

}  // namespace

void write(const Contents& contents, Sink sink) {
  const std::vector<const Contents::Entry*> entries = in_file_order(contents);
  std::vector<std::string> members;
  if (!contents.metadata.empty()) {
    std::vector<std::string> items;
    for (const auto& [key, text] : contents.metadata) {
      items.push_back(str(json_text(key), ':', json_text(text)));
    }
    members.push_back(str(json_text(kMetadataKey), ":{", join(items, ","), '}'));
  }
  uint64_t offset = 0;
  for (const Contents::Entry* entry : entries) {
    const std::string_view type = type_name(*entry);
    const uint64_t begin = std::exchange(offset, offset + bytes_of(*entry));
    members.push_back(str(json_text(entry->name), R"(:{"dtype":")", type, R"(","shape":[)",
                          join(entry->shape, ","), R"(],"data_offsets":[)", begin, ',', offset,
                          "]}"));
  }
  std::string header = str('{', join(members, ","), '}');
  header.resize((header.size() + 7) / 8 * 8, ' ');
  if (header.size() > kLongestHeader) {
    fail(Code::kLimitExceeded, "the names and the metadata take ", header.size(),
         " bytes, and a safetensors file allows ", kLongestHeader);
  }
  const uint64_t length = header.size();
  sink(&length, sizeof length);
  sink(header.data(), header.size());
  for (const Contents::Entry* entry : entries) {
    if (const size_t bytes = bytes_of(*entry)) sink(entry->data, bytes);
  }
}

File read(const SourcePtr& source) {
  in_context([&] { return source->description(); },
             [&] { require_within(LimitKind::kFileSize, source->size()); });
  const std::string header = read_header(*source);
  File file;
  std::vector<Stored> tensors;
  try {
    tensors = parse_header(header, file.metadata);
  } catch (const Failure& failure) {
    reject(source->description(), " is damaged, or beyond what Twite reads: ", failure.what());
  }
  const uint64_t start = 8 + header.size();
  const uint64_t size = start + static_cast<uint64_t>(tensors.empty() ? 0 : tensors.back().end);
  if (size != source->size()) {
    reject(source->description(), size > source->size() ? " is cut short" : " is damaged",
           ": it has ", source->size(), " bytes, and its header describes ", size);
  }
  for (const Stored& tensor : tensors) {
    file.tensors[tensor.name] = stored_constant(source, start + static_cast<uint64_t>(tensor.begin),
                                                tensor.dtype, tensor.shape);
  }
  return file;
}

}  // namespace twite::safetensors
