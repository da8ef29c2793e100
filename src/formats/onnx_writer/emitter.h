// Adds operations to one Body. An operation that is there already is not added again, and one that
// ends up unused is dropped later. So a rule may look through its operands without removing them.
#pragma once

#include <unordered_map>

#include "formats/onnx_writer/document.h"
#include "graph/size_terms.h"

namespace twite::onnx_writer {

// A set of element types.
using Types = uint32_t;

template <class... Each>
constexpr Types types_of(Each... dtypes) {
  return ((Types{1} << static_cast<int>(dtypes)) | ...);
}

// What an operator is given: the types that its specification allows, less the integers for which
// ONNX Runtime has no kernel, and less bfloat16, for which it has next to none.
inline constexpr Types kFloats = types_of(DType::kF16, DType::kF32, DType::kF64);
inline constexpr Types kWideNumbers = kFloats | types_of(DType::kI32, DType::kI64);
inline constexpr Types kCommonNumbers = kWideNumbers | types_of(DType::kI8, DType::kU8);
inline constexpr Types kNumbers =
    kCommonNumbers | types_of(DType::kI16, DType::kU16, DType::kU32, DType::kU64);
inline constexpr Types kMovable = kNumbers | types_of(DType::kBool, DType::kBF16);

inline bool is_among(DType dtype, Types types) { return (types & types_of(dtype)) != 0; }

inline Ints ints_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

class Emitter {
 public:
  Emitter(Document& document, Body& body, const Emitter* outer = nullptr)
      : document_(document), body_(body), outer_(outer) {}

  Document& document() const { return document_; }

  // The operations that follow are named so.
  void set_name(std::string name) { name_ = std::move(name); }

  Refs add_many(const char* type, const std::vector<DType>& results, Refs inputs,
                Attributes attributes = {});
  Ref add(const char* type, DType result, Refs inputs, Attributes attributes = {});

  // For a result of the first input's type. If `takes` lacks that type, the inputs that `data`
  // counts from the first on are widened, and the result is cast back.
  static constexpr size_t kAll = SIZE_MAX;
  Ref compute(const char* type, Types takes, Refs inputs, Attributes attributes = {},
              size_t data = kAll);

  Ref scalar(DType dtype, double value);
  Ref integers(const Ints& values);  // int64 [n]
  // In a subgraph, a constant as a copy that is the subgraph's own. Anything else stays.
  Ref local(Ref x);

  // ---- These add nothing where nothing changes. The last two need x's shape.
  Ref cast(Ref x, DType dtype);
  Ref widen(Ref x, Types takes);  // Fails with kUnsupported if none of them can stand for x's.
  Ref reshape(Ref x, const Shape& shape);
  Ref transpose(Ref x, const Dims& order);

  // For bytes, whose shape is known, with a scalar scale and zero point.
  Ref dequantize(Ref bytes, Ref scale, Ref zero_point);

  // ---- Sizes, which are int64 [1] in the file

  void bind(int symbol, Ref size) { symbols_[symbol] = size; }
  void bind_symbols_in(Ref x);  // Those sizes of x that are a lone symbol, and not yet bound.
  Ref size(const Size& size);
  Ref sizes(const Shape& sizes);  // int64 [n]

  // Makes `x` an output of the body. It gets a copy unless it is made here, for this output alone.
  void add_output(Ref x, const Shape& shape, const std::string& name = {});

 private:
  Ref find_symbol(int id) const;
  Ref arithmetic(const char* type, Ref a, Ref b) { return add(type, DType::kI64, {a, b}); }
  Ref atom(const SizeAtom& atom);
  Ref add_reshape(Ref x, const Shape& shape);

  Document& document_;
  Body& body_;
  const Emitter* outer_;
  std::string name_;
  std::unordered_map<std::string, Refs> added_;
  std::unordered_map<int, Ref> symbols_;
  std::unordered_map<int, Ref> locals_;  // By the id of what each is a copy of.
};

// Gives x, which from now on is known to have this shape.
inline Ref shaped(Ref x, const Shape& shape) {
  if (!x->shape) x->shape = shape;
  return x;
}

}  // namespace twite::onnx_writer
