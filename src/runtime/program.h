// A graph compiled for a backend: its kernels in order, and where each value lives. It is immutable
// and holds for all sizes. An Execution binds it to the sizes of a call, and runs it.
//
// A Measure, an If or a Loop may bind symbols in mid-run, so each one ends a stage. A stage is
// bound when the run reaches it. Most graphs have one stage.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/accelerator.h"
#include "runtime/carry.h"
#include "runtime/multiply_adds.h"
#include "runtime/row_rule.h"

namespace twite {

class PageStock;
struct Offload;
struct Program;

// What is kept of a node.
struct NodeInfo {
  OriginPtr origin;
  const char* op = "";
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  CountMultiplyAdds multiply_adds = nullptr;
  ValueId indices = kNoValue;  // The operand that is at fault if it refuses its data.
  const char* backend = "";
  std::string fallback;  // Why the accelerator has left it.
};

// A node of an accelerator's part, other than a Reshape.
struct Member : NodeInfo {
  size_t node = 0;  // Its place in the part.
};

// One node on the CPU, or a whole part.
struct Instruction : NodeInfo {
  std::unique_ptr<Kernel> kernel;
  std::vector<ValueId> reads;  // The home of each operand, or kNoValue for one the kernel holds.
  int highest_symbol = -1;     // Of those that it depends on, beside its operands' and results'.
  const PartKernel* part = nullptr;  // The kernel again, if it is one.
  std::vector<Member> members;
  // Unless it is kNoValue, a Concat's result in whose rows this result is written, from a byte on.
  ValueId host = kNoValue;
  size_t host_offset = 0;
  std::optional<RowRule> rows;  // If it may run in strips.

  bool is_fed() const { return rows && rows->fed != RowRule::kNotFed; }
};

// The size of axis `axis` of operand or result `index` binds a symbol.
struct OpenSize {
  size_t index = 0;
  int axis = 0;
  int symbol = 0;
};

// A node that the runtime does itself, and that ends a stage.
struct Control : NodeInfo {
  enum class Kind : uint8_t { kMeasure, kIf, kLoop };
  Kind kind = Kind::kMeasure;
  std::vector<Program> regions;
  int first_symbol = 0;
  size_t carried = 0;
  bool counted = false;  // For a Loop: whether, once begun, only the number of trips ends it.
  std::vector<OpenSize> open_results;
  std::vector<OpenSize> open_carried;  // The body's own symbols, by carried value.
};

struct Stage {
  struct Definition {
    ValueId value = kNoValue;
    OriginPtr origin;
    bool constant = false;    // Whether its shape is.
    ValueId like = kNoValue;  // An earlier value of this stage that has the same type.
  };
  // In steps, where the control node or the end of the program comes after the last instruction.
  struct Lifetime {
    ValueId value = kNoValue;
    int first = 0;
    int last = 0;
  };

  size_t symbols = 0;  // It depends on no symbols but this many first ones.
  std::vector<Check> checks;
  std::vector<Definition> values;  // Those whose shapes it evaluates.
  std::vector<Instruction> instructions;
  std::optional<Control> control;  // In all but the last stage.

  // Each result of an instruction is in one of these three.
  std::vector<Lifetime> temporaries;  // In the arena, which all stages share.
  std::vector<ValueId> kept;          // For a later stage.
  std::vector<size_t> outputs;        // Written in place. Indices into Program::outputs.

  // Inputs, each with the home of one of those outputs, which begins with it.
  std::vector<std::pair<ValueId, ValueId>> extended;
};

struct Program {
  static constexpr int kNoInput = -1;
  static constexpr int kManyInputs = -2;

  std::vector<Type> types;     // By value.
  std::vector<ValueId> homes;  // By value: whose memory it is. Only a Reshape's is not its own.
  std::vector<int> sources;    // By value: the one input that its elements come from.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<size_t> copied_outputs;  // Those that no stage writes in place.
  std::vector<std::pair<ValueId, std::shared_ptr<const Buffer>>> constants;
  // For each carry: whether the memory that is given for its output must begin with its input.
  std::vector<bool> in_place;
  std::vector<Symbol> symbols;
  std::vector<Stage> stages;
  uint64_t device_weight_bytes = 0;
};

// Decomposes the composites that the backend does not take, and compiles each node. The program
// needs nothing of the graph afterwards, and shares its weights through `context`. An offload gets
// the parts that it takes. New weights are cut from `stock`, if there is one.
Program compile_program(Graph graph, const Backend& backend, const CompileContext& context,
                        std::span<const Carry> carries = {}, const Offload* offload = nullptr,
                        PageStock* stock = nullptr);

}  // namespace twite
