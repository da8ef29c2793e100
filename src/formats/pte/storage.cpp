#include "formats/pte/storage.h"

#include <array>

#include "base/error.h"
#include "base/folders.h"

namespace twite::pte {
namespace {

// The numbers of fields, from program.fbs and flat_tensor.fbs.
namespace program_field {
enum : uint8_t { kMethods = 1, kConstants, kBlobs, kSegments, kOffsets, kInitialValues, kNamed };
}
namespace data_field {
enum : uint8_t { kSegments = 1, kNamed };
}
namespace old_data_field {  // Until the middle of 2025.
enum : uint8_t { kTensors = 2, kSegments, kNamed };
}

constexpr const char* kDefaultDataFile = "_default_external_constant.ptd";

bool has_mark(const Source& source, uint64_t offset, std::string_view mark) {
  std::array<char, 4> found{};
  if (source.size() >= offset + found.size()) source.read(offset, found.data(), found.size());
  return mark == std::string_view(found.data(), found.size());
}

uint64_t number_at(const Source& source, uint64_t offset) {
  uint64_t number = 0;
  source.read(offset, &number, sizeof number);
  return number;
}

Range part_of(const Range& whole, uint64_t offset, std::optional<uint64_t> size = {}) {
  if (offset > whole.size || size.value_or(0) > whole.size - offset) {
    fail(Code::kInvalidModel, "data lies beyond the end of ", whole.source->description(),
         ". The file is truncated or damaged: copy or download it again");
  }
  return {whole.source, whole.offset + offset, size.value_or(whole.size - offset)};
}

std::vector<Range> segments_of(const SourcePtr& source, uint64_t base,
                               const std::vector<Table>& tables) {
  const Range all = part_of({source, 0, source->size()}, base);
  std::vector<Range> segments;
  for (const Table& table : tables) {
    const auto size = table.scalar<uint64_t>(1);
    segments.push_back(part_of(all, size == 0 ? 0 : table.scalar<uint64_t>(0), size));
  }
  return segments;
}

const Range& segment_at(const std::vector<Range>& segments, const Table& table, int field) {
  return segments[index_in(table.scalar<uint32_t>(field), segments.size(), "segment")];
}

// "models/net.pte" gives "net.ptd".
std::string data_file_beside(std::string_view model) {
  model.remove_prefix(model.find_last_of("/\\") + 1);
  return str(model.empty() ? "model" : model.substr(0, model.rfind('.')), ".ptd");
}

}  // namespace

size_t index_in(int64_t index, size_t count, const char* what) {
  if (index < 0 || static_cast<uint64_t>(index) >= count) {
    fail(Code::kInvalidModel, "it refers to ", what, ' ', index, ", but has ", count);
  }
  return static_cast<size_t>(index);
}

Storage::Storage(SourcePtr source, DataFiles data_files)
    : source_(std::move(source)),
      data_files_(std::move(data_files)),
      root_(Table::root(source_, {0, source_->size()})),
      constants_(root_.tables(program_field::kConstants)),
      blobs_(root_.tables(program_field::kBlobs)),
      initial_values_(root_.tables(program_field::kInitialValues)),
      untried_{kDefaultDataFile, data_file_beside(data_files_.model)} {
  if (const auto version = root_.scalar<uint32_t>(0)) {
    fail(Code::kUnsupported, "it has version ", version,
         " of ExecuTorch's schema, and Twite reads 0");
  }
  const uint64_t base = has_mark(*source_, 8, "eh00") ? number_at(*source_, 24) : 0;
  segments_ = segments_of(source_, base, root_.tables(program_field::kSegments));
  if (base == 0) {
    for (const Range& segment : segments_) part_of({source_}, 0, segment.size);
  }
  for (const Table& entry : root_.tables(program_field::kNamed)) {
    named_.try_emplace(entry.text(0), Named{segment_at(segments_, entry, 1)});
  }
  // In place of a folder, the caller may name the file itself.
  if (std::string& folder = data_files_.folder; folder.ends_with(".ptd")) {
    untried_ = {folder.substr(folder.find_last_of("/\\") + 1)};
    folder = folder_of(folder);
  }
}

std::vector<Table> Storage::methods() const { return root_.tables(program_field::kMethods); }

Range Storage::inside(const Table& offsets, uint32_t index) const {
  const flatbuffer::Extent list = offsets.extent(1, sizeof(uint64_t));
  const size_t place = index_in(index, static_cast<size_t>(list.size / sizeof(uint64_t)), "weight");
  return part_of(segment_at(segments_, offsets, 0),
                 number_at(*source_, list.offset + place * sizeof(uint64_t)));
}

Range Storage::constant(uint32_t index) const {
  const Table offsets = root_.table(program_field::kOffsets);
  if (offsets.extent(1).size > 0) return inside(offsets, index);
  const auto [offset, size] = constants_[index_in(index, constants_.size(), "weight")].extent(0);
  return {source_, offset, size};
}

Range Storage::initial_value(uint64_t group, uint32_t index) const {
  const auto signed_group = static_cast<int64_t>(group);
  return inside(initial_values_[index_in(signed_group, initial_values_.size(), "segment")], index);
}

Range Storage::blob(const Table& reference) const {
  if (reference.scalar<uint8_t>(0) != 0) return segment_at(segments_, reference, 1);
  const size_t index = index_in(reference.scalar<uint32_t>(1), blobs_.size(), "delegate");
  const auto [offset, size] = blobs_[index].extent(0);
  return {source_, offset, size};
}

void Storage::open_data_file(const std::string& name) {
  SourcePtr file;
  try {
    file = data_files_.open(name);
  } catch (const Failure& failure) {
    if (failure.code() != Code::kFile) throw;
    // One that is there, but does not open, must not be passed over for the next.
    const std::string& folder = data_files_.folder;
    if (!data_files_.resolver && !folder.empty() && os::may_be_file(str(folder, '/', name))) throw;
    tried_.emplace_back(failure.what());
    return;
  }
  tried_.push_back(str(file->description(), " lacks it, so it may belong to another model"));
  if (!has_mark(*file, 4, "FT01") || !has_mark(*file, 8, "FH01")) {
    fail(Code::kInvalidModel, "it is not an ExecuTorch data file");
  }
  const Table root = Table::root(file, {0, file->size()});
  const bool old = root.has(old_data_field::kSegments);
  const std::vector<Range> segments =
      segments_of(file, number_at(*file, 32),
                  root.tables(old ? +old_data_field::kSegments : +data_field::kSegments));
  for (const Table& entry : root.tables(old ? +old_data_field::kNamed : +data_field::kNamed)) {
    named_.try_emplace(entry.text(0), Named{segment_at(segments, entry, 1), entry.table(2)});
  }
  if (!old) return;
  for (const Table& tensor : root.tables(old_data_field::kTensors)) {
    const Range range = part_of(segment_at(segments, tensor, 4), tensor.scalar<uint64_t>(5));
    named_.try_emplace(tensor.text(0), Named{range, tensor, 1});
  }
}

Named Storage::find(const std::string& key) {
  for (; !named_.contains(key) && !untried_.empty(); untried_.pop_back()) {
    in_context([&] { return quote(untried_.back()); }, [&] { open_data_file(untried_.back()); });
  }
  const auto found = named_.find(key);
  if (found != named_.end()) return found->second;
  missing_.push_back(key);
  return {};
}

std::string Storage::take_missing() {
  const std::vector<std::string> keys = std::exchange(missing_, {});
  if (keys.empty()) return {};
  return str("the weight ", quote(keys[0]),
             keys.size() > 1 ? str(" and ", keys.size() - 1, " more") : "",
             " must come from a .ptd file:\n  ", join(tried_, "\n  "),
             "\nput it beside the model, with the model's name and the ending .ptd");
}

}  // namespace twite::pte
