// What lowers each operator of a program. Most are "out variants" of ATen operators, which write to
// tensors that they are given. They have the rows of the plain forms.
#pragma once

#include "base/dtype.h"
#include "formats/aten/operators.h"

namespace twite::pte {

struct Kernel {
  enum class Kind : uint8_t {
    kMissing,
    kRow,
    kArithmetic,  // On numbers, by aten::calculate.
    kAxisSize,
    kElementCount,
    kItem,
    kStack,  // A loop adds a trip's result to its output.
  };
  std::string name;  // As in the file: "aten::add.out".
  Kind kind = Kind::kMissing;
  aten::Resolved resolved;
  std::vector<std::string_view> parameters;  // The row's, but for those that an out variant lacks.
  std::string formula;
  DType result = DType::kUnknown;  // Of a formula, unless it is that of the operands.
};

Kernel find_kernel(const std::string& name, const std::string& overload);

// ATen's, ExecuTorch's own, and the kinds of node in an XNNPACK delegate. Sorted.
const std::vector<std::string>& operator_names();

}  // namespace twite::pte
