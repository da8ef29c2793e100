// The members of a .pt2 file. Nothing in it is ever unpickled.
#pragma once

#include "base/text.h"
#include "formats/json.h"
#include "formats/pt2/program.h"
#include "formats/zip.h"

namespace twite::pt2 {

class Archive {
 public:
  // Refuses, with the way out, one that holds compiled code or pickled weights.
  Archive(const SourcePtr& source, const Cancellation& cancellation);

  Json program() const { return json(str("models/", model_, ".json")); }

  // Fills in the constant and the storage, by the weight's name. No element is read.
  void find(Weight& weight) const;

 private:
  Json json(const std::string& path) const;

  Zip zip_;
  Cancellation cancellation_;
  std::string root_;
  std::string model_;
  std::vector<Json> indexes_;
  std::map<std::string, std::pair<const char*, const Json*>> entries_;  // With their folders.
};

}  // namespace twite::pt2
