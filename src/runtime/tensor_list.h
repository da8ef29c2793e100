// Named tensors, owned or lent: the inputs or the outputs of a call.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"
#include "formats/model_file.h"
#include "runtime/tensor_view.h"

namespace twite {

// A list keeps those of its outputs, and may outlive the model.
using SharedSpec = std::shared_ptr<const Spec>;

class TensorList {
 public:
  struct Entry {
    std::string name;
    TensorView tensor;
    bool lent = false;
    Buffer owned;
    std::optional<FixedValue> value;  // Instead of a tensor, which then has no type.
    SharedSpec spec;                  // For a model's output.
  };

  std::span<const Entry> entries() const { return entries_; }
  const Entry* find(std::string_view name) const;  // An output's alias finds it too.
  void clear() {
    entries_.clear();
    by_name_.clear();
    has_aliases_ = false;
  }

  // These add a tensor, or replace the one of that name. A failure changes nothing.
  void set(std::string_view name, const TensorView& tensor);
  void lend(std::string_view name, const TensorView& tensor);
  void set_value(std::string_view name, FixedValue value);

  // Leaves one entry for each output, in order, and keeps the memory of those that are there. Fails
  // with kInvalidArgument if that memory overlaps an input or another output, and for a lent tensor
  // that is no output.
  void arrange_as_outputs(std::span<const SharedSpec> outputs, const TensorList& inputs);

  // The memory for an output of this type and shape.
  void* prepare(size_t index, const TensorView& output);

 private:
  std::vector<size_t>::const_iterator first_from(std::string_view name) const;
  Entry& find_or_add(std::string_view name);
  void require_apart(const TensorList& inputs) const;

  std::vector<Entry> entries_;
  std::vector<size_t> by_name_;  // Their places, sorted, since a model may have thousands.
  bool has_aliases_ = false;     // If not, no entry has one.
};

}  // namespace twite
