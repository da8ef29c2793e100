#include "runtime/execution.h"

#include <algorithm>

#include "base/cpu.h"
#include "base/error.h"

namespace twite {

Execution::Execution(const Program& program)
    : program_(program),
      frame_(program),
      symbols_(program.symbols.size()),
      inputs_(program.inputs.size()) {
  for (const ValueId id : program.inputs) {
    for (const Size& size : program.types[id].shape) {
      input_symbols_ = std::max(input_symbols_, size.highest_symbol() + 1);
    }
  }
}

void Execution::bind_symbols(std::span<const TensorView> inputs) {
  if (inputs.size() != inputs_.size()) fail(Code::kInternal, "a program lacks an input");
  const auto demand = [&](bool holds, size_t i) {
    if (holds) return;
    throw Misfit{str("input ", i, " is ", inputs[i].dtype, ' ', inputs[i].shape,
                     ", where the graph takes ", program_.types[program_.inputs[i]])};
  };
  // The second round finds a symbol that two axes gave different values.
  for (const bool binding : {true, false}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Type& type = program_.types[program_.inputs[i]];
      demand(inputs[i].dtype == type.dtype && inputs[i].shape.size() == type.rank(), i);
      for (int axis = 0; axis < type.rank(); ++axis) {
        const int64_t size = inputs[i].shape[axis];
        if (!binding) {
          demand(size == type.shape[axis].evaluate(symbols_), i);
        } else if (const Symbol* symbol = type.shape[axis].as_symbol()) {
          demand(size >= symbol->bounds.low && size <= symbol->bounds.high, i);
          symbols_[symbol->id] = size;
        }
      }
    }
  }
}

void Execution::run(std::span<const TensorView> inputs, OutputSink sink, Team& team,
                    Report* profile) {
  bind_symbols(inputs);
  for (size_t i = 0; i < inputs.size(); ++i) inputs_[i] = inputs[i].data;
  RunState state{team, symbols_, program_.symbols, input_symbols_, profile != nullptr};
  try {
    const FlushToZero flush;
    frame_.run(inputs_, sink, state);
  } catch (const Failure& failure) {
    if (failure.code() != Code::kInvalidInput) throw;
    throw BadData{failure.what(), state.culprit};
  }
  if (profile != nullptr) frame_.add_profile_to(*profile);
}

}  // namespace twite
