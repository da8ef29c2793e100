// A subgraph's tensors: their types, shapes and elements.
#include "formats/lowering/expect.h"
#include "formats/tflite/parser.h"

namespace twite::tflite {
namespace {

using lowering::expect;

struct TensorType {
  DType dtype = DType::kUnknown;
  TensorInfo::Kind kind = TensorInfo::Kind::kPlain;
  const char* lacking = nullptr;  // The name of one that Twite lacks.
};

constexpr TensorType kTensorTypes[] = {
    {DType::kF32},
    {DType::kF16},
    {DType::kI32},
    {DType::kU8},
    {DType::kI64},
    {.lacking = "STRING"},
    {DType::kBool},
    {DType::kI16},
    {DType::kF32, TensorInfo::Kind::kComplex},
    {DType::kI8},
    {DType::kF64},
    {DType::kF64, TensorInfo::Kind::kComplex},
    {DType::kU64},
    {.kind = TensorInfo::Kind::kResource},
    {.lacking = "VARIANT"},
    {DType::kU32},
    {DType::kU16},
    {DType::kI4},
    {DType::kBF16},
    {.lacking = "INT2"},
    {DType::kU4},
    {.lacking = "FLOAT8_E4M3FN"},
    {.lacking = "FLOAT8_E5M2"},
};

void set_type(TensorInfo& tensor, size_t number) {
  if (number >= std::size(kTensorTypes)) {
    tensor.unsupported = str("element type ", number);
    return;
  }
  const TensorType& type = kTensorTypes[number];
  tensor.dtype = type.dtype;
  tensor.kind = type.kind;
  if (type.lacking != nullptr) tensor.unsupported = str("element type ", type.lacking);
}

void set_shape(TensorInfo& tensor, const Table& table, Allowance& allowance) {
  tensor.shape = Dims(allowance.ints(table, 0));
  tensor.signature = Dims(allowance.ints(table, 7));
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  for (int axis = 0; axis < tensor.shape.size(); ++axis) {
    expect(tensor.shape[axis] >= -1, "its shape is ", tensor.shape);
    // Some converters write -1 into the shape itself.
    tensor.signature[axis] = tensor.signature[axis] < 0 ? -1 : tensor.shape[axis];
    if (tensor.shape[axis] < 0) tensor.shape[axis] = 1;
  }
  tensor.has_rank = !tensor.shape.empty() || table.scalar<uint8_t>(8) != 0;
}

ConstantPtr elements_of(const SourcePtr& source, const TensorInfo& tensor, const Table& sparsity,
                        Allowance& allowance) {
  if (sparsity) return constant_from(densified(source, tensor, sparsity, allowance));
  if (tensor.stored.size == 0) return nullptr;
  Dims shape = tensor.shape;
  if (tensor.kind == TensorInfo::Kind::kComplex) shape.push_back(2);
  const uint64_t bytes = byte_size(tensor.dtype, element_count(shape));
  expect(bytes == tensor.stored.size, "its buffer has ", tensor.stored.size, " bytes, but ",
         tensor.dtype, ' ', shape, " takes ", bytes);
  return stored_constant(source, tensor.stored.offset, tensor.dtype, shape);
}

}  // namespace

std::vector<TensorInfo> parse_tensors(const SourcePtr& source, const std::vector<Table>& tensors,
                                      const std::vector<Table>& buffers, Allowance& allowance) {
  std::vector<TensorInfo> all(tensors.size());
  size_t i = 0;
  const auto describe = [&] {
    return str("tensor ", all[i].name.empty() ? str(i) : quote(all[i].name));
  };
  in_context(describe, [&] {
    for (i = 0; i < all.size(); ++i) {
      const Table& table = tensors[i];
      TensorInfo& tensor = all[i];
      tensor.name = allowance.text(table, 3);
      if (tensor.name.empty()) tensor.name = str("tensor_", i);
      set_type(tensor, table.scalar<uint8_t>(1));
      set_shape(tensor, table, allowance);
      tensor.is_variable = table.scalar<uint8_t>(5) != 0;
      if (table.scalar<uint32_t>(10) != 0) tensor.unsupported = "weights in another file";
      tensor.stored = buffer_extent(*source, buffers, table.scalar<uint32_t>(2));
      if (tensor.dtype == DType::kUnknown) continue;
      tensor.constant = elements_of(source, tensor, table.table(6), allowance);
    }
    // The scales of blocks are other tensors.
    for (i = 0; i < all.size(); ++i) parse_coding(all, i, tensors[i].table(4), allowance);
  });
  return all;
}

}  // namespace twite::tflite
