// Telling whether a checkpoint belongs to a model. It holds only the weights that change, and for
// each of the others a checksum.
#pragma once

#include <map>
#include <optional>

#include "formats/safetensors/safetensors.h"
#include "train/subject.h"

namespace twite::train {

class Identity {
 public:
  explicit Identity(const Subject& subject) : subject_(subject) {}

  void save(safetensors::Contents& contents) const;

  // Fails with kInvalidCheckpoint, naming a weight that differs.
  void check(const safetensors::File& file) const;

 private:
  const std::map<std::string, std::string>& frozen() const;

  const Subject& subject_;
  // By name. They are read when they are first needed.
  mutable std::optional<std::map<std::string, std::string>> frozen_;
};

// Weights of the same names and shapes may belong to a model that does something else with them. So
// a checkpoint that does not hold its model also lists the kinds of operator in it.
void save_operators(const Description& model, safetensors::Contents& contents);
void check_operators(const Description& model, const safetensors::File& file);

}  // namespace twite::train
