#include "formats/pt2/archive.h"

#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"
#include "formats/pt2/bodies.h"

namespace twite::pt2 {
namespace {

// A weight that is not in row-major order. A read takes just the stretch that it covers.
class StridedWeight final : public Constant {
 public:
  StridedWeight(ConstantPtr memory, const Dims& shape, const Dims& strides)
      : Constant(memory->dtype(), shape, mix(mix(memory->fingerprint(), shape), strides)),
        memory_(std::move(memory)),
        strides_(strides) {}

  void read(int64_t first, int64_t count, void* target) const override {
    if (count == 0) return;
    int64_t low = INT64_MAX;
    int64_t high = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = place(first + i);
      low = std::min(low, at);
      high = std::max(high, at);
    }
    const Buffer stretch(byte_size(dtype(), high - low + 1));
    memory_->read(low, high - low + 1, stretch.data());
    const size_t width = byte_size(dtype(), 1);
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(static_cast<std::byte*>(target) + static_cast<size_t>(i) * width,
                  stretch.data() + static_cast<size_t>(place(first + i) - low) * width, width);
    }
  }

 private:
  static uint64_t mix(uint64_t hash, const Dims& dims) {
    return hash_bytes(hash, dims.data(), sizeof(int64_t) * static_cast<size_t>(dims.size()));
  }

  int64_t place(int64_t element) const {
    int64_t at = 0;
    for (int axis = shape().size(); axis-- > 0; element /= shape()[axis]) {
      at += element % shape()[axis] * strides_[axis];
    }
    return at;
  }

  ConstantPtr memory_;
  Dims strides_;
};

ConstantPtr weight_in(const Zip& zip, const std::string& member, const Record& record) {
  const Dims shape(examples_of(record.sizes));
  const Dims strides(examples_of(record.strides));
  if (element_count(shape) == 0) return constant_from(Tensor(record.dtype, shape));
  int64_t span = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] < 0) fail(Code::kInvalidModel, "a stride is negative");
    span = checked_add(span, checked_mul(shape[axis] - 1, strides[axis]));
  }
  const Zip::Extent extent = zip.locate(member);
  const int64_t first = record.offset.example;
  const auto width = static_cast<uint64_t>(byte_size(record.dtype, 1));
  if (first < 0 || std::cmp_greater(checked_add(first, span), extent.size / width)) {
    fail(Code::kInvalidModel, "its elements lie outside ", quote(member),
         "; export a model that has real weights, not meta or fake ones");
  }
  const uint64_t offset = extent.offset + static_cast<uint64_t>(first) * width;
  if (is_dense(record)) return stored_constant(zip.source(), offset, record.dtype, shape);
  return std::make_shared<StridedWeight>(
      stored_constant(zip.source(), offset, record.dtype, {span}), shape, strides);
}

}  // namespace

Archive::Archive(const SourcePtr& source, const Cancellation& cancellation)
    : zip_(source), cancellation_(cancellation) {
  std::vector<std::string> models;
  bool compiled = false;
  for (const auto& [name, member] : zip_.members()) {
    const std::string_view path = std::string_view(name).substr(name.find('/') + 1);
    compiled = compiled || path.starts_with("data/aotinductor/");
    if (!path.starts_with("models/") || !path.ends_with(".json")) continue;
    root_ = name.substr(0, name.size() - path.size());
    models.emplace_back(path.substr(7, path.size() - 12));
  }
  if (models.empty() && compiled) {
    fail(Code::kUnsupported, "it is an AOTInductor package, which holds compiled code and no ",
         "graph; save the exported program itself, with torch.export.save");
  }
  if (models.empty())
    fail(Code::kInvalidModel, "it holds no program; save it again with torch.export.save");
  if (models.size() > 1) {
    fail(Code::kUnsupported, "it holds several programs; save each with torch.export.save");
  }
  model_ = models[0];
  if (zip_.members().contains(root_ + "byteorder") && zip_.read(root_ + "byteorder") != "little") {
    fail(Code::kUnsupported, "its weights are big-endian; export it on a little-endian machine");
  }
  indexes_.reserve(2);
  for (const char* folder : {"weights", "constants"}) {
    const std::string index = str("data/", folder, '/', model_, '_', folder, "_config.json");
    if (!zip_.members().contains(root_ + index)) {
      fail(Code::kUnsupported, "its ", folder, " are pickled, as older PyTorch saved them, and ",
           "Twite never unpickles; export and save it again with PyTorch 2.9 or later");
    }
    indexes_.push_back(json(index));
    for (const Json& entry : indexes_.back()["config"].members()) {
      entries_[entry.key()] = {folder, &entry};
    }
  }
}

Json Archive::json(const std::string& path) const {
  return in_context([&] { return printable(path); },
                    [&] { return Json::parse(zip_.read(root_ + path), cancellation_); });
}

void Archive::find(Weight& weight) const {
  const auto found = entries_.find(weight.name);
  if (found == entries_.end()) fail(Code::kInvalidModel, "the archive does not hold it");
  const Json& entry = *found->second.second;
  if (entry["use_pickle"].flag()) {
    fail(Code::kUnsupported, "it is a pickled tensor subclass, and Twite never unpickles; make ",
         "it a plain tensor before the export");
  }
  const Record record = read_tensor_record(entry["tensor_meta"]);
  if (record.dtype == DType::kUnknown) return;  // The survey lists it.
  weight.storage = str(root_, "data/", found->second.first, '/', entry["path_name"].text());
  weight.constant = weight_in(zip_, weight.storage, record);
}

}  // namespace twite::pt2
