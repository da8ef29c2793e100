// The kinds of node: where each has its operands, and how it is lowered.
#pragma once

#include "formats/xnnpack/subgraph.h"
#include "graph/make.h"

namespace twite::xnnpack {

// A lowering sees real numbers of one type. The walk clamps and quantizes its first result.
struct Call {
  Builder& builder;
  const NodeInfo& node;
  std::vector<Value> inputs;
  int declared_rank = 0;  // Of the first result.
  Value second_result;

  int64_t field(int number) const { return node.fields[static_cast<size_t>(number)]; }
};

// A node's table has its attributes, then its inputs, its outputs and its flags.
struct Operator {
  // What it makes of a constant operand.
  enum class Family : uint8_t {
    kOther,
    kLayer,       // All but the first are parameters. A third may be left out.
    kArithmetic,  // A vector is a scale or a shift that was learnt.
    kConversion,  // The result is the same weight in another form.
    kConcat,      // Its table has room for four inputs, and the fifth after the flags.
  };
  const char* name;
  Value (*lower)(Call& call);
  Family family = Family::kOther;
  uint8_t inputs = 1;
  uint8_t attributes = 0;
  uint8_t lists = 0;  // A bit for each attribute that is a list.
  uint8_t flags = 0;  // Those that it honours.
  uint8_t outputs = 1;
};

// In the order of the schema's XNodeUnion, whose tags count from 1.
std::span<const Operator> all_operators();

}  // namespace twite::xnnpack
