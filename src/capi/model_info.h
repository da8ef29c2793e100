// A model's Description, as the structs of twite.h.
#pragma once

#include <deque>
#include <vector>

#include "formats/model_file.h"
#include "twite/twite.h"

namespace twite::capi {

// Structs that are handed out as an array of pointers.
template <class T>
struct Table {
  std::deque<T> items;
  std::vector<const T*> pointers;

  void add(const T& item) { pointers.push_back(&items.emplace_back(item)); }
};

// It points into `quantization`.
twite_quantization to_c(const Quantization& quantization);

class SpecTable {
 public:
  // It points into `spec`, which must outlive it.
  void add(const Spec& spec);

  size_t size() const { return specs_.pointers.size(); }
  const twite_spec* const* data() const { return specs_.pointers.data(); }

 private:
  // What a spec points to.
  struct Parts {
    std::vector<int64_t> sizes;
    std::vector<const char*> names;
    std::vector<int64_t> least;
    std::vector<int64_t> most;
    std::vector<const char*> labels;
    twite_value fixed;
    twite_quantization quantization;
    twite_normalization normalization;
  };

  std::deque<Parts> parts_;
  Table<twite_spec> specs_;
};

class ModelInfo {
 public:
  // It points into `description`, which must outlive it.
  explicit ModelInfo(const Description& description);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;
  ~ModelInfo() = default;

  const twite_model_info* get() const { return &info_; }

 private:
  SpecTable inputs_;
  SpecTable outputs_;
  Table<twite_operator_use> operators_;
  Table<twite_metadata_entry> metadata_;
  std::vector<const char*> signatures_;
  Table<twite_attached_file> files_;
  twite_model_info info_ = {};
};

}  // namespace twite::capi
