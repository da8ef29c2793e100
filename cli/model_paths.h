// A model as the command line names it: a file, two Caffe2 nets, or their folder.
#pragma once

#include <string>
#include <vector>

#include "twite/twite.hpp"

namespace twite::cli {

struct ModelPaths {
  std::string first;
  std::string second;  // Empty but for a pair.

  Model load(const Options& options) const;
  std::string text() const { return second.empty() ? first : first + ' ' + second; }

  // What loading may read, and so what no result may replace.
  std::vector<std::string> files() const;

  // Whether a second file can belong to the first, and is not just an argument gone astray.
  bool may_be_pair() const;
};

}  // namespace twite::cli
