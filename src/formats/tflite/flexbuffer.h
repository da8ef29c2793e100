// The options of a custom operator, which are a FlexBuffers map. Each access is checked.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace twite::tflite {

class FlexMap {
 public:
  // No bytes are an empty map. The bytes must outlive it. Fails with kInvalidModel.
  explicit FlexMap(std::string_view bytes);

  // Fails with kUnsupported for a key that is not among the words of `known`. One that starts with
  // an underscore is the converter's note to itself.
  void allow_only(std::string_view known) const;

  // Each fails if the key is missing and there is no fallback, or if its value is of another kind.
  // Integers, floats and bools stand in for one another. Integers are of 32 bits at most.
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  int64_t integer(std::string_view key, std::optional<double> fallback = {}) const;
  std::vector<int64_t> integers(std::string_view key) const;

 private:
  struct Slot {
    size_t place = 0;
    size_t width = 0;  // Of the slot.
    unsigned type = 0;
    size_t target_width = 0;  // Of the elements that it points to.
  };
  struct Entry {
    std::string_view key;
    Slot value;
  };

  uint64_t bits_at(size_t place, size_t width) const;
  Slot slot_at(size_t place, size_t width, size_t type_place) const;
  size_t target_of(size_t place, size_t width) const;
  size_t length_at(size_t start, size_t width) const;
  const Slot* find(std::string_view key, bool required) const;
  double number_in(Slot slot, std::string_view key) const;

  std::string_view bytes_;
  std::vector<Entry> entries_;
};

}  // namespace twite::tflite
