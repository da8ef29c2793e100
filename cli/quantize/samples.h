// The calls on which a model is calibrated, and compared with its quantized file.
#pragma once

#include "quantize/quantize.h"
#include "train/examples.h"

namespace twite::cli {

class Samples {
 public:
  // Reads --data, or without it makes up one call. `inputs` are those that a call must be given.
  Samples(const QuantizeArguments& arguments, const std::vector<Spec>& inputs);

  bool are_made_up() const { return sources_.empty(); }
  size_t calls() const { return are_made_up() ? 1 : calls_.size(); }
  size_t examples() const { return examples_; }
  const std::vector<std::string>& notes() const { return notes_; }

  Tensors inputs_of(size_t call) const;
  // For the start of a message: `"iris.csv", row 7`.
  std::string locate(size_t call) const;

 private:
  struct Source {
    Dataset data;
    Feeds feeds;
  };
  struct Call {
    size_t source = 0;
    Indices examples;
  };

  Source read_source(const std::string& path, const DataOptions& options) const;
  Source read_any_source(const std::string& path, DataOptions options) const;
  void choose_calls(size_t most);

  std::vector<Spec> inputs_;
  std::vector<Source> sources_;
  std::vector<Call> calls_;
  size_t examples_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace twite::cli
