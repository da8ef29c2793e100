// A model's Description, as the structs of twite.h.
#pragma once

#include <deque>
#include <vector>

#include "formats/model_file.h"
#include "twite/twite.h"

namespace twite::capi {

class ModelInfo {
 public:
  // It points into `description`, which must outlive it.
  explicit ModelInfo(const Description& description);
  ModelInfo(const ModelInfo&) = delete;
  ModelInfo& operator=(const ModelInfo&) = delete;
  ~ModelInfo() = default;

  const twite_model_info* get() const { return &info_; }

 private:
  // Structs that are handed out as an array of pointers.
  template <class T>
  struct Table {
    std::deque<T> items;
    std::vector<const T*> pointers;

    void add(const T& item) { pointers.push_back(&items.emplace_back(item)); }
  };
  struct Axes {
    std::vector<int64_t> sizes;
    std::vector<const char*> names;
    std::vector<int64_t> least;
    std::vector<int64_t> most;
  };

  twite_spec describe(const Spec& spec);

  std::deque<Axes> axes_;
  std::deque<twite_value> values_;
  Table<twite_spec> inputs_;
  Table<twite_spec> outputs_;
  Table<twite_operator_use> operators_;
  Table<twite_metadata_entry> metadata_;
  twite_model_info info_ = {};
};

}  // namespace twite::capi
