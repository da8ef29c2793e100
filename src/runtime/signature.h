// Matches a call's named tensors to a model's inputs, and words the errors when they do not fit.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_file.h"
#include "runtime/tensor_list.h"

namespace twite {

class Signature {
 public:
  // `inputs` must outlive it.
  explicit Signature(std::span<const Spec> inputs);

  // Puts the tensors into `bound` in the model's order. Fails with kInvalidInput for a wrong name,
  // type, rank or fixed size. Sizes of one name may differ, since files reuse names carelessly.
  void bind(const TensorList& given, std::vector<TensorView>& bound) const;

  // Fails with kInvalidInput: the inputs passed bind(), but the graph refuses them for `reason`.
  [[noreturn]] void refuse(std::span<const TensorView> bound, std::string_view reason) const;

 private:
  [[noreturn]] void fail_with(const std::string& problem) const;
  [[noreturn]] void fail_unknown(const TensorList& given, const std::string& name) const;
  [[noreturn]] void fail_missing(const TensorList& given) const;
  std::string find_mismatch(std::span<const TensorView> bound, bool names_must_agree) const;

  std::span<const Spec> inputs_;
  std::map<std::string_view, size_t> places_;
};

}  // namespace twite
