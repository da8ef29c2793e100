#include "formats/tflite/flexbuffer.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "formats/lowering/expect.h"
#include "formats/lowering/words.h"

namespace twite::tflite {
namespace {

enum FlexType : uint8_t {
  kFlexNull = 0,
  kFlexInt = 1,
  kFlexUint = 2,
  kFlexFloat = 3,
  kFlexIndirectInt = 6,  // The same three follow one another here and among the vectors.
  kFlexMap = 9,
  kFlexVector = 10,
  kFlexIntVector = 11,
  kFlexFloatVector = 13,
  kFlexFixedVector = 16,  // Of 2, 3 and then 4 elements.
  kFlexLastFixedVector = 24,
  kFlexBool = 26,
};

constexpr size_t kLongestKey = 256;

void expect_intact(bool holds) {
  lowering::expect(holds, "its options are not a well-formed FlexBuffers map");
}

int64_t whole_option(double number, std::string_view key) {
  lowering::expect(std::abs(number) <= INT32_MAX && number == std::floor(number), "its option ",
                   key, " is ", number, ", but must be an int32");
  return static_cast<int64_t>(number);
}

}  // namespace

FlexMap::FlexMap(std::string_view bytes) : bytes_(bytes) {
  if (bytes.empty()) return;
  const auto root_width = static_cast<size_t>(bits_at(bytes.size() - 1, 1));
  const Slot root = slot_at(bytes.size() - 2 - root_width, root_width, bytes.size() - 2);
  if (root.type == kFlexNull) return;
  expect_intact(root.type == kFlexMap);
  const size_t width = root.target_width;
  const size_t values = target_of(root.place, root.width);
  const size_t count = length_at(values, width);
  const size_t keys = target_of(values - 3 * width, width);
  const auto key_width = static_cast<size_t>(bits_at(values - 2 * width, width));
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key =
        bytes.substr(target_of(keys + i * key_width, key_width), kLongestKey);
    const size_t end = key.find('\0');
    expect_intact(end != std::string_view::npos);
    entries_.push_back(
        {key.substr(0, end), slot_at(values + i * width, width, values + count * width + i)});
  }
}

// A place that has wrapped around below zero is beyond the end.
uint64_t FlexMap::bits_at(size_t place, size_t width) const {
  expect_intact(width <= 8 && std::has_single_bit(width) && place < bytes_.size() &&
                width <= bytes_.size() - place);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes_.data() + place, width);
  return bits;
}

FlexMap::Slot FlexMap::slot_at(size_t place, size_t width, size_t type_place) const {
  const auto packed = static_cast<unsigned>(bits_at(type_place, 1));
  return {place, width, packed >> 2U, size_t{1} << (packed & 3U)};
}

size_t FlexMap::target_of(size_t place, size_t width) const {
  const uint64_t back = bits_at(place, width);
  expect_intact(back <= place);
  return place - static_cast<size_t>(back);
}

size_t FlexMap::length_at(size_t start, size_t width) const {
  const uint64_t length = bits_at(start - width, width);
  expect_intact(length <= (bytes_.size() - start) / width);
  return static_cast<size_t>(length);
}

const FlexMap::Slot* FlexMap::find(std::string_view key, bool required) const {
  for (const Entry& entry : entries_) {
    if (entry.key == key && entry.value.type != kFlexNull) return &entry.value;
  }
  lowering::expect(!required, "its option ", key, " is missing");
  return nullptr;
}

double FlexMap::number_in(Slot slot, std::string_view key) const {
  if (slot.type >= kFlexIndirectInt && slot.type < kFlexMap) {
    slot = {target_of(slot.place, slot.width), slot.target_width,
            slot.type - kFlexIndirectInt + kFlexInt};
  }
  const uint64_t bits = bits_at(slot.place, slot.width);
  if (slot.type == kFlexUint || slot.type == kFlexBool) return static_cast<double>(bits);
  if (slot.type == kFlexInt) {
    const size_t spare = 64 - 8 * slot.width;
    return static_cast<double>(static_cast<int64_t>(bits << spare) >> spare);
  }
  lowering::expect(slot.type == kFlexFloat && slot.width >= 4, "its option ", key,
                   " is not a number");
  return slot.width == 8 ? std::bit_cast<double>(bits)
                         : double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
}

void FlexMap::allow_only(std::string_view known) const {
  for (const Entry& entry : entries_) {
    if (!entry.key.starts_with('_') && !lowering::is_among(entry.key, known)) {
      fail(Code::kUnsupported, "its option ", printable(entry.key), " is not supported");
    }
  }
}

double FlexMap::real(std::string_view key, std::optional<double> fallback) const {
  const Slot* slot = find(key, !fallback);
  return slot != nullptr ? number_in(*slot, key) : fallback.value_or(0);
}

int64_t FlexMap::integer(std::string_view key, std::optional<double> fallback) const {
  return whole_option(real(key, fallback), key);
}

std::vector<int64_t> FlexMap::integers(std::string_view key) const {
  const Slot& list = *find(key, true);
  const bool fixed = list.type >= kFlexFixedVector && list.type <= kFlexLastFixedVector;
  lowering::expect(fixed || (list.type >= kFlexVector && list.type <= kFlexFloatVector),
                   "its option ", key, " is not a list of numbers");
  const size_t start = target_of(list.place, list.width);
  const size_t width = list.target_width;
  const size_t count = fixed ? (list.type - kFlexFixedVector) / 3 + 2 : length_at(start, width);
  const unsigned type =
      kFlexInt + (fixed ? (list.type - kFlexFixedVector) % 3 : list.type - kFlexIntVector);
  std::vector<int64_t> numbers;
  for (size_t i = 0; i < count; ++i) {
    const size_t place = start + i * width;
    const Slot slot = list.type == kFlexVector ? slot_at(place, width, start + count * width + i)
                                               : Slot{place, width, type};
    numbers.push_back(whole_option(number_in(slot, key), key));
  }
  return numbers;
}

}  // namespace twite::tflite
