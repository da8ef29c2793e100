#include "mutators.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "bundle.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace twite::fuzz {
namespace {

// Word-sized numbers that are small are mostly sizes, indices and enums, and seldom weights.
template <class Number>
void change_number(std::string& input, Chance& chance) {
  if (input.size() < sizeof(Number)) return mutate_bytes(input, chance);
  const size_t alignment = std::min<size_t>(sizeof(Number), 4);
  char* place = nullptr;
  Number number = 0;
  for (int tries = 0; tries < 3 && (place == nullptr || number < -1 || number > 127); ++tries) {
    place = &input[chance.below((input.size() - sizeof number) / alignment + 1) * alignment];
    std::memcpy(&number, place, sizeof number);
  }
  if constexpr (std::is_integral_v<Number>) {
    number = static_cast<Number>(chance.integer(number));
  } else {
    number = chance.real();
  }
  std::memcpy(place, &number, sizeof number);
}

// ---- Protobuf

struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;        // Of a varint.
  std::string bytes;          // Of any other type, unless they parse as...
  std::vector<Field> fields;  // ...a message.

  uint64_t wire_type() const { return tag & 7; }
};
constexpr uint64_t kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5;

bool take_varint(std::string_view& rest, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= static_cast<uint64_t>(byte & 127) << shift;
    if (byte < 128) return true;
  }
  return false;
}

void put_varint(std::string& out, uint64_t value) {
  for (; value >= 128; value >>= 7) out += static_cast<char>(value | 128);
  out += static_cast<char>(value);
}

// Empty unless all of it parses.
std::vector<Field> parse_fields(std::string_view rest, int depth) {
  std::vector<Field> fields;
  while (!rest.empty()) {
    Field& field = fields.emplace_back();
    if (depth > 40 || !take_varint(rest, field.tag) || field.tag < 8) return {};
    const uint64_t type = field.wire_type();
    uint64_t size = type == kFixed32 ? 4 : type == kFixed64 ? 8 : UINT64_MAX;
    if (type == kVarint && take_varint(rest, field.number)) continue;
    if ((type == kBytes && !take_varint(rest, size)) || size > rest.size()) return {};
    field.bytes = rest.substr(0, size);
    rest.remove_prefix(size);
    const bool is_name = std::ranges::all_of(field.bytes, [](char c) { return c >= ' '; });
    if (type == kBytes && !is_name) field.fields = parse_fields(field.bytes, depth + 1);
    if (!field.fields.empty()) field.bytes.clear();
  }
  return fields;
}

std::string write_fields(const std::vector<Field>& fields) {
  std::string out;
  for (const Field& field : fields) {
    put_varint(out, field.tag);
    if (field.wire_type() == kVarint) put_varint(out, field.number);
    const std::string body = field.bytes + write_fields(field.fields);
    if (field.wire_type() == kBytes) put_varint(out, body.size());
    out += body;
  }
  return out;
}

struct Place {
  std::vector<Field>* list;
  size_t index;
  uint64_t path;  // The same for fields that have one meaning.

  Field& field() const { return (*list)[index]; }
};

void list_places(std::vector<Field>& fields, uint64_t path, std::vector<Place>& places) {
  for (size_t i = 0; i < fields.size(); ++i) {
    places.push_back({&fields, i, path * 1000003 + fields[i].tag});
    list_places(fields[i].fields, places.back().path, places);
  }
}

// Fields of earlier inputs, so that one model's nodes, names and attributes get into another.
const Field& field_like(const Place& place, const std::vector<Place>& places, Chance& chance) {
  static std::vector<std::pair<uint64_t, Field>> seen(4096);
  const Place& sample = chance.among(places);
  chance.among(seen) = {sample.path, sample.field()};
  const bool from_here = chance.below(2) == 0;
  for (int tries = 0; tries < 200; ++tries) {
    if (from_here) {
      if (const Place& other = chance.among(places); other.path == place.path) return other.field();
    } else if (const auto& [path, field] = chance.among(seen); path == place.path) {
      return field;
    }
  }
  return place.field();
}

void change_value(Field& field, Chance& chance) {
  if (field.wire_type() == kVarint) {
    field.number = static_cast<uint64_t>(chance.integer(static_cast<int64_t>(field.number)));
  } else if (field.wire_type() == kFixed32) {
    change_number<float>(field.bytes, chance);
  } else if (field.wire_type() == kFixed64) {
    change_number<int64_t>(field.bytes, chance);
  } else if (chance.below(4) == 0) {
    put_varint(field.bytes, static_cast<uint64_t>(chance.integer(0)));  // As in a packed list.
    field.bytes.erase(0, chance.below(2));
  } else {
    mutate_words(field.bytes, chance);
  }
}

// ---- JSON

struct Span {
  size_t first = 0;
  size_t size = 0;
  std::string_view key;  // The latest before it.
};

// The values in a text, nested ones too.
std::vector<Span> list_values(std::string_view text) {
  std::vector<Span> values;
  std::vector<Span> open;
  std::string_view key;
  for (size_t at = 0, end = 1; at < text.size(); at = end++) {
    const char c = text[at];
    if (c == '[' || c == '{') {
      open.push_back({at, 0, key});
    } else if ((c == ']' || c == '}') && !open.empty()) {
      key = open.back().key;
      values.push_back({open.back().first, end - open.back().first, key});
      open.pop_back();
    } else if (c == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      end = std::min(end + 1, text.size());
      if (text.substr(end).starts_with(':')) {
        key = text.substr(at, end - at);
      } else {
        values.push_back({at, end - at, key});
      }
    } else if (std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '-') {
      end = std::min(text.find_first_of(",]}", end), text.size());
      values.push_back({at, end - at, key});
    }
  }
  return values;
}

// Another value that the same key has had, here or in an earlier input.
std::string value_like(const Span& span, std::string_view text, const std::vector<Span>& values,
                       Chance& chance) {
  static std::vector<std::pair<std::string, std::string>> seen(4096);
  const Span& sample = chance.among(values);
  chance.among(seen) = {std::string(sample.key),
                        std::string(text.substr(sample.first, sample.size))};
  const bool from_here = chance.below(2) == 0;
  for (int tries = 0; tries < 200; ++tries) {
    if (from_here) {
      const Span& other = chance.among(values);
      if (other.key == span.key) return std::string(text.substr(other.first, other.size));
    } else if (const auto& [key, value] = chance.among(seen); key == span.key && !value.empty()) {
      return value;
    }
  }
  return "null";
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Changes a run of digits, which may be inside a string.
bool change_digits(std::string& text, Chance& chance) {
  std::vector<size_t> starts;
  for (size_t at = 1; at < text.size(); ++at) {
    const bool begins_word = std::string_view(" ,:[(\"").find(text[at - 1]) != std::string::npos;
    if (begins_word && (is_digit(text[at]) || text[at] == '-')) starts.push_back(at);
  }
  if (starts.empty()) return false;
  const size_t first = chance.among(starts);
  const size_t end = text.find_first_not_of("0123456789", first + 1);
  const int64_t old = std::strtoll(&text[first], nullptr, 10);
  int64_t changed = chance.integer(old);
  // A checkpoint has the bits of a double for each option.
  if (old >> 52 != 0 && chance.below(4) != 0) {
    const double real =
        chance.below(2) == 0 ? chance.real() : static_cast<double>(chance.integer(1));
    changed = std::bit_cast<int64_t>(real);
  }
  text.replace(first, end - first, std::to_string(changed));
  return true;
}

}  // namespace

int64_t Chance::integer(int64_t old) {
  static constexpr int kEdges[] = {7, 8, 15, 16, 20, 24, 30, 31, 31, 32, 32, 40, 62, 63, 63};
  const uint64_t step = below(3) - uint64_t{1};
  switch (below(6)) {
    case 0:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + (step | 1));
    case 1:
      return static_cast<int64_t>((uint64_t{1} << among(kEdges)) + step);
    case 2:
      return static_cast<int64_t>(step - (uint64_t{1} << among(kEdges)));
    case 3:
      return below(200);
    default:
      return static_cast<int64_t>(below(9)) - 2;
  }
}

float Chance::real() {
  static constexpr float kReals[] = {0,     -0.0F,  1,     -1,     0.5F,     2,         3e9F, -3e9F,
                                     1e19F, 1e-20F, 3e38F, 1e-45F, INFINITY, -INFINITY, NAN};
  return among(kReals);
}

void mutate_bytes(std::string& input, Chance& /*chance*/) {
  const size_t size = input.size();
  input.resize(size + 16 + size / 16);
  input.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(input.data()), size, input.size()));
}

void mutate_words(std::string& input, Chance& chance) {
  static constexpr Mutator kWays[] = {
      mutate_bytes,           mutate_bytes,           change_number<int8_t>,
      change_number<int16_t>, change_number<int32_t>, change_number<int32_t>,
      change_number<int32_t>, change_number<int64_t>, change_number<float>};
  chance.among(kWays)(input, chance);
}

void mutate_protobuf(std::string& input, Chance& chance) {
  std::vector<Field> fields = parse_fields(input, 0);
  if (fields.empty() || chance.below(10) == 0) return mutate_bytes(input, chance);
  std::vector<Place> places;
  list_places(fields, 0, places);
  const Place place = chance.among(places);
  const auto position = place.list->begin() + static_cast<std::ptrdiff_t>(place.index);
  const unsigned way = chance.below(place.field().fields.empty() ? 10 : 4);
  if (way == 0) {
    place.list->erase(position);
  } else if (way == 1) {
    place.list->insert(position, Field(field_like(place, places, chance)));
  } else if (way < 4) {
    place.field() = Field(field_like(place, places, chance));
  } else {
    change_value(place.field(), chance);
  }
  input = write_fields(fields);
}

void mutate_json(std::string& input, Chance& chance) {
  if (!input.starts_with('{')) return mutate_words(input, chance);
  const unsigned way = chance.below(10);
  if (way < 4 && change_digits(input, chance)) return;
  const std::vector<Span> values = list_values(input);
  if (values.empty() || way == 4) return mutate_bytes(input, chance);
  const Span& span = chance.among(values);
  const std::string other = value_like(span, input, values, chance);
  const size_t end = span.first + span.size;
  const bool in_list = span.first > 0 && std::strchr("[,", input[span.first - 1]) != nullptr;
  if (in_list && way == 5) {
    input.insert(span.first, other + ',');
  } else if (in_list && way == 6) {
    const bool after_comma = input[span.first - 1] == ',';
    input.erase(span.first - (after_comma ? 1 : 0),
                span.size + (after_comma || input[end] == ',' ? 1 : 0));
  } else {
    input.replace(span.first, span.size, other);
  }
}

// The length of a JSON header, the header, and the tensors.
void mutate_safetensors(std::string& input, Chance& chance) {
  uint64_t length = UINT64_MAX;
  if (input.size() >= sizeof length) std::memcpy(&length, input.data(), sizeof length);
  if (length > input.size() || length + sizeof length > input.size() || chance.below(20) == 0) {
    return mutate_bytes(input, chance);
  }
  std::string header = input.substr(sizeof length, length);
  std::string tensors = input.substr(sizeof length + length);
  // A file with no checksum is taken as it is.
  if (const size_t key = header.find("twite.checksum"); key != std::string::npos) header[key] = '_';
  if (chance.below(3) == 0) {
    mutate_words(tensors, chance);
  } else {
    mutate_json(header, chance);
  }
  length = header.size();
  input = std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + tensors;
}

void mutate_member(std::string& input, Mutator mutate, Chance& chance) {
  std::vector<Member> members = split_bundle(input);
  if (members.empty() || chance.below(50) == 0) return mutate(input, chance);
  // The one in which a random byte lies.
  size_t at = chance.below(input.size());
  auto member = members.begin();
  for (; member + 1 != members.end() && at > member->content.size(); ++member) {
    at -= member->content.size();
  }
  mutate(member->content, chance);
  input = join_bundle(members);
}

}  // namespace twite::fuzz
