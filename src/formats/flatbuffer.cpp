#include "formats/flatbuffer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"

namespace twite::flatbuffer {

// The part of a source that a FlatBuffer takes. Places count from its start.
class Bytes {
 public:
  Bytes(SourcePtr source, Extent extent) : source_(std::move(source)), extent_(extent) {
    starts_.fill(UINT64_MAX);
  }

  uint64_t offset() const { return extent_.offset; }

  void require_inside(uint64_t place, uint64_t size) const {
    if (place <= extent_.size && size <= extent_.size - place) return;
    fail(Code::kInvalidModel, "an offset points outside the ", extent_.size,
         " bytes that there are. The file is truncated or damaged: copy or download it again");
  }

  void read(uint64_t place, void* target, size_t size) const {
    require_inside(place, size);
    if (size == 0) return;
    const uint64_t start = place - place % kPageBytes;
    if (place + size > start + kPageBytes) return source_->read(offset() + place, target, size);
    const auto slot = static_cast<size_t>(place / kPageBytes % kPages);
    const std::scoped_lock lock(mutex_);
    if (starts_[slot] != start) {
      starts_[slot] = UINT64_MAX;  // In case the read fails.
      source_->read(offset() + start, pages_[slot].data(),
                    static_cast<size_t>(std::min(kPageBytes, extent_.size - start)));
      starts_[slot] = start;
    }
    std::memcpy(target, &pages_[slot][static_cast<size_t>(place - start)], size);
  }

  template <class T>
  T at(uint64_t place) const {
    T value = 0;
    read(place, &value, sizeof(T));
    return value;
  }

  uint64_t follow(uint64_t place) const { return place + at<uint32_t>(place); }

 private:
  // Tables are small and lie between the weights, so a few small pages save most system calls.
  static constexpr uint64_t kPageBytes = 2048;
  static constexpr size_t kPages = 16;

  SourcePtr source_;
  Extent extent_;
  mutable std::mutex mutex_;
  mutable std::array<uint64_t, kPages> starts_{};
  mutable std::array<std::array<char, kPageBytes>, kPages> pages_{};
};

Table Table::root(SourcePtr source, Extent extent) {
  auto bytes = std::make_shared<const Bytes>(std::move(source), extent);
  const uint64_t place = bytes->follow(0);
  return {std::move(bytes), place};
}

// A vtable has its own size, the table's size, and then the place of each field in the table.
Table::Table(std::shared_ptr<const Bytes> bytes, uint64_t place)
    : bytes_(std::move(bytes)),
      place_(place),
      vtable_(place - static_cast<uint64_t>(int64_t{bytes_->at<int32_t>(place)})) {
  const auto size = bytes_->at<uint16_t>(vtable_);
  bytes_->require_inside(vtable_, size);
  field_count_ = std::max(size / 2 - 2, 0);
}

uint64_t Table::place_of(int field) const {
  if (field >= field_count_) return 0;
  const auto inside = bytes_->at<uint16_t>(vtable_ + 4 + 2 * static_cast<uint64_t>(field));
  return inside == 0 ? 0 : place_ + inside;
}

void Table::read_field(int field, void* target, size_t bytes) const {
  if (const uint64_t place = place_of(field)) bytes_->read(place, target, bytes);
}

Table Table::table(int field) const {
  const uint64_t place = place_of(field);
  return place == 0 ? Table() : Table(bytes_, bytes_->follow(place));
}

Extent Table::extent(int field, size_t element_bytes) const {
  const uint64_t place = place_of(field);
  if (place == 0) return {};
  const uint64_t vector = bytes_->follow(place);
  const uint64_t size = uint64_t{bytes_->at<uint32_t>(vector)} * element_bytes;
  bytes_->require_inside(vector + 4, size);
  return {bytes_->offset() + vector + 4, size};
}

std::string Table::text(int field) const {
  const Extent all = extent(field);
  require_within(LimitKind::kStructureSize, all.size);
  std::string text(checked_cast<size_t>(all.size), '\0');
  if (all.size > 0) bytes_->read(all.offset - bytes_->offset(), text.data(), text.size());
  return text;
}

std::vector<int64_t> Table::ints(int field, size_t element_bytes) const {
  const Extent all = extent(field, element_bytes);
  require_within(LimitKind::kStructureSize, all.size / element_bytes * sizeof(int64_t));
  std::vector<int64_t> numbers(checked_cast<size_t>(all.size / element_bytes));
  if (numbers.empty()) return numbers;
  auto* packed = static_cast<char*>(static_cast<void*>(numbers.data()));
  bytes_->read(all.offset - bytes_->offset(), packed, static_cast<size_t>(all.size));
  // They are widened in place, and so from the last one.
  const size_t spare_bits = 64 - 8 * element_bytes;
  for (size_t i = numbers.size(); i-- > 0;) {
    uint64_t bits = 0;
    std::memcpy(&bits, packed + i * element_bytes, element_bytes);
    numbers[i] = static_cast<int64_t>(bits << spare_bits) >> spare_bits;
  }
  return numbers;
}

std::vector<float> Table::floats(int field) const {
  const Extent all = extent(field, sizeof(float));
  require_within(LimitKind::kStructureSize, all.size);
  std::vector<float> numbers(checked_cast<size_t>(all.size / sizeof(float)));
  if (numbers.empty()) return numbers;
  bytes_->read(all.offset - bytes_->offset(), numbers.data(), static_cast<size_t>(all.size));
  return numbers;
}

std::vector<Table> Table::tables(int field) const {
  const Extent all = extent(field, 4);
  require_within(LimitKind::kStructureSize, all.size / 4 * kTableBytes);
  std::vector<Table> tables;
  for (uint64_t at = 0; at < all.size; at += 4) {
    tables.push_back({bytes_, bytes_->follow(all.offset - bytes_->offset() + at)});
  }
  return tables;
}

}  // namespace twite::flatbuffer
