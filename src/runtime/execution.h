// One caller's means to run a program. It keeps its steps and its arena from run to run, so that a
// run with the sizes of the one before allocates nothing.
#pragma once

#include <span>
#include <vector>

#include "runtime/frame.h"

namespace twite {

// Thrown when a step refuses its data, such as an index outside its table.
struct BadData {
  std::string reason;
  int input = Program::kNoInput;  // Where that data came from, if it is not negative.
};

class Execution {
 public:
  // The program must outlive it. Its runs must all have teams of one size.
  explicit Execution(const Program& program);

  // Throws Misfit if the inputs' sizes are not among those that the program was compiled for, and
  // BadData. `profile` may be null, and otherwise holds the program's placement.
  void run(std::span<const TensorView> inputs, OutputSink sink, Team& team,
           Report* profile = nullptr);

 private:
  void bind_symbols(std::span<const TensorView> inputs);

  const Program& program_;
  Frame frame_;
  std::vector<int64_t> symbols_;
  std::vector<const void*> inputs_;
  int input_symbols_ = 0;
};

}  // namespace twite
