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

// Whether the tensor has the spec's type, rank and fixed sizes, and sizes in its ranges.
bool fits(const Spec& spec, const TensorView& tensor);

// By its name, or else by its alias. Null if there is none.
const Spec* find_spec(std::span<const Spec> specs, std::string_view name);

// Files often declare no shape for an output, or a wrong one. This sets what the graph knows.
void describe_as(const Type& type, Spec& spec);

// "int64 [steps, batch]"
std::string type_text(const Spec& spec);

class Signature {
 public:
  // `inputs` must outlive it.
  explicit Signature(std::span<const Spec> inputs);

  // Puts the tensors into `bound` in the model's order; one that is left out or fixed has no type.
  // Fails with kInvalidInput for a wrong name, type, rank, size or fixed value. Sizes of one name
  // may differ, since files reuse names carelessly, and those of a resizable input are left for the
  // graph to judge. Floats for a quantized input are quantized into `converted`, which serves
  // again.
  void bind(const TensorList& given, std::vector<TensorView>& bound,
            std::vector<Buffer>& converted) const;

  // Fails with kInvalidInput: the inputs passed bind(), but the graph refuses them for `reason`.
  [[noreturn]] void refuse(std::span<const TensorView> bound, std::string_view reason) const;

  // Fails with kInvalidInput, and adds what the model takes.
  [[noreturn]] void fail_with(const std::string& problem) const;

 private:
  bool bind_one(size_t place, const TensorList::Entry& entry, TensorView& bound) const;
  [[noreturn]] void fail_unknown(const TensorList& given, const std::string& name) const;
  [[noreturn]] void fail_missing(std::span<const TensorView> bound) const;
  void quantize(size_t place, TensorView& bound, Buffer& memory) const;
  std::string find_mismatch(std::span<const TensorView> bound, bool as_declared) const;

  std::span<const Spec> inputs_;
  std::map<std::string_view, size_t> places_;  // By name and by alias.
  size_t required_ = 0;
  std::optional<size_t> lone_;  // The input that a tensor without a name stands for.
};

}  // namespace twite
