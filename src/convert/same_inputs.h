// Giving a second model the first one's inputs, though it may have other names, element types or
// layouts for them.
#pragma once

#include "runtime/tensor_list.h"

namespace twite::conversion {

class InputPairs {
 public:
  // Inputs go together by name, and the rest in order. Fails with kInvalidInput if that leaves one
  // of the second's out. Both lists must outlive it.
  InputPairs(std::span<const Spec> first, std::span<const Spec> second);

  // The first's inputs, with any free size that the second fixes.
  std::vector<Spec> narrowed() const;

  // What the first was given, for the second.
  TensorList translate(const TensorList& given) const;

 private:
  std::span<const Spec> first_;
  std::vector<const Spec*> partners_;  // By the first's. Null where there is none.
};

}  // namespace twite::conversion
