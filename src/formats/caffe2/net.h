// A NetDef, as plain data. Large lists of values stay in the file.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancel.h"
#include "graph/constant.h"

namespace twite::caffe2 {

struct Net;

// A single number or text is a list of one.
struct Argument {
  std::string name;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> texts;
  ConstantPtr stored;  // In their place, for the "values" of a fill: a row of floats or of bytes.
  std::unique_ptr<Net> net;
};

struct OpDef {
  std::string type;
  std::string name;
  std::string engine;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Argument> arguments;

  const Argument* find(std::string_view argument) const;

  // Each fails for an argument of another kind.
  int64_t integer(std::string_view argument, int64_t otherwise = 0) const;
  float real(std::string_view argument, float otherwise) const;
  std::string_view text(std::string_view argument, std::string_view otherwise = {}) const;
  const std::vector<int64_t>& integers(std::string_view argument) const;
  const std::vector<std::string>& texts(std::string_view argument) const;

  bool is_nhwc() const { return text("order") == "NHWC"; }
  // Most operators have no name of their own, and go by that of their first output.
  const std::string& title() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

struct Net {
  std::string name;
  std::vector<OpDef> ops;
  std::vector<std::string> inputs;  // The weights too, as a rule.
  std::vector<std::string> outputs;
};

Net parse_net(const SourcePtr& source, const Cancellation& cancellation);

}  // namespace twite::caffe2
