// A blob's values: their types, their elements and their scales.
#include <cmath>

#include "base/checked.h"
#include "formats/xnnpack/subgraph.h"

namespace twite::xnnpack {
namespace {

// The tags of the schema's XNNQuantParams.
enum class Coding : uint8_t { kNone, kByChannel, kByTensor, kDynamic, kByGroup };

struct Datatype {
  const char* name;
  DType dtype = DType::kUnknown;
  Coding coding = Coding::kNone;
};

// Those without a type are XNNPACK's own packings, whose layout depends on the processor.
constexpr Datatype kDatatypes[] = {
    {"invalid"},
    {"fp32", DType::kF32},
    {"fp16", DType::kF16},
    {"qint8", DType::kI8, Coding::kByTensor},
    {"quint8", DType::kU8, Coding::kByTensor},
    {"qint32", DType::kI32, Coding::kByTensor},
    {"qcint8", DType::kI8, Coding::kByChannel},
    {"qcint32", DType::kI32, Coding::kByChannel},
    {"qcint4", DType::kU4, Coding::kByChannel},
    {"qdint8", DType::kF32, Coding::kDynamic},
    {"qbint4", DType::kU4, Coding::kByGroup},
    {"qpint8"},
    {"int32", DType::kI32},
    {"pfp32"},
    {"bf16", DType::kBF16},
};

Range range_in(const Storage& storage, flatbuffer::Extent extent) {
  return {storage.blob.source, extent.offset, extent.size};
}

// It has no source if it is named data that is missing.
Range find_bytes(const Storage& storage, uint32_t index, std::vector<std::string>& obstacles) {
  constexpr uint64_t kLongestKey = 4096;
  expect(index < storage.entries.size(), "it refers to constant ", index, ", but there are ",
         storage.entries.size());
  const Table& entry = storage.entries[index];
  if (storage.is_inline) return range_in(storage, entry.extent(0));
  expect(entry.extent(2).size <= kLongestKey, "the key of its data is too long");
  if (const std::string key = entry.text(2); !key.empty()) {
    Range named = storage.named_data(key);
    if (!named.source) obstacles.push_back(str("the weight ", quote(key), " is missing"));
    return named;
  }
  const auto offset = entry.scalar<uint64_t>(0);
  const auto size = entry.scalar<uint64_t>(1);
  const Range& all = storage.trailing;
  expect(offset <= all.size && size <= all.size - offset, "its data lies outside the blob");
  return {all.source, all.offset + offset, size};
}

// The exporter writes a tensor's whole storage, which may be longer.
ConstantPtr constant_in(const Range& range, DType dtype, const Dims& shape) {
  if (!range.source) return nullptr;
  const uint64_t bytes = byte_size(dtype, element_count(shape));
  expect(bytes <= range.size, "its data has ", range.size, " bytes, but ", dtype, ' ', shape,
         " takes ", bytes);
  return stored_constant(range.source, range.offset, dtype, shape);
}

void set_grid(TensorInfo& tensor, const Table& parameters) {
  const auto scale = parameters.scalar<float>(0);
  expect(scale > 0 && std::isfinite(scale), "its scale is ", scale,
         ", but must be positive and finite");
  tensor.scale = constant_from(Tensor::from_floats(DType::kF32, {}, std::array{double{scale}}));
  tensor.zero_point = parameters.scalar<int32_t>(1);
  const int32_t zero = tensor.zero_point;
  expect(tensor.dtype == DType::kI8   ? std::in_range<int8_t>(zero)
         : tensor.dtype == DType::kU8 ? std::in_range<uint8_t>(zero)
                                      : zero == 0,
         "its zero point is ", zero, ", which does not fit ", tensor.dtype);
}

// The scales lie in the table as float32, or in a constant. Those of groups are bfloat16 there, and
// for some time were so in the table too.
void set_scales(TensorInfo& tensor, const Table& parameters, bool by_group, const Storage& storage,
                std::vector<std::string>& obstacles) {
  const auto axis = parameters.scalar<int32_t>(1);
  expect(axis >= 0 && axis < tensor.shape.size(), "its scales lie along axis ", axis,
         ", but its shape is ", tensor.shape);
  Dims shape = Dims::filled(tensor.shape.size(), 1);
  shape[axis] = tensor.shape[axis];
  if (by_group) {
    tensor.block = parameters.scalar<int32_t>(2);
    expect(
        shape.size() == 2 && axis == 0 && tensor.block > 0 && tensor.shape[1] % tensor.block == 0,
        "groups of ", tensor.block, " do not divide the rows of ", tensor.shape);
    shape[1] = tensor.shape[1] / tensor.block;
  }
  Range bytes = range_in(storage, parameters.extent(0, sizeof(float)));
  DType dtype = DType::kF32;
  if (const auto index = parameters.scalar<uint32_t>(by_group ? 4 : 2); index != 0) {
    bytes = find_bytes(storage, index, obstacles);
    if (by_group) dtype = DType::kBF16;
  } else if (by_group && bytes.size == 0) {
    bytes = range_in(storage, parameters.extent(3, sizeof(uint16_t)));
    dtype = DType::kBF16;
  }
  if (ConstantPtr scale = constant_in(bytes, dtype, shape)) {
    tensor.scale = cast_constant(std::move(scale), DType::kF32);
  }
  tensor.zero_point = tensor.dtype == DType::kU4 ? 8 : 0;
}

}  // namespace

Dims list_in(const Table& table, int field) {
  const uint64_t count = table.extent(field, 4).size / 4;
  expect(count <= kMaxRank, "it lists ", count, " axes");
  Dims numbers(table.ints(field));
  for (int64_t& number : numbers) number &= UINT32_MAX;
  return numbers;
}

TensorInfo parse_tensor(const Table& plain, const Table& quantized, const Storage& storage,
                        std::vector<std::string>& obstacles) {
  TensorInfo tensor{.shape = list_in(plain, 2)};
  const size_t number = plain.scalar<uint16_t>(0);
  const bool is_listed = number < std::size(kDatatypes);
  if (!is_listed || kDatatypes[number].dtype == DType::kUnknown) {
    obstacles.push_back(
        str("XNNPACK's element type ", is_listed ? kDatatypes[number].name : str(number)));
    return tensor;
  }
  const Datatype& type = kDatatypes[number];
  tensor.dtype = type.dtype;
  const auto coding = static_cast<Coding>(quantized.scalar<uint8_t>(1));
  if (coding > Coding::kByGroup) {
    obstacles.push_back(str("XNNPACK's kind of quantization ", static_cast<int>(coding)));
    return tensor;
  }
  expect(coding == type.coding, "its type is ", type.name, ", but its quantization is another's");

  const Table parameters = quantized.table(2);
  if (coding == Coding::kByTensor) {
    set_grid(tensor, parameters);
  } else if (coding == Coding::kDynamic) {
    tensor.dynamic_axes = parameters.scalar<int32_t>(0);
    expect(tensor.dynamic_axes > 0, "it is quantized over ", tensor.dynamic_axes, " axes");
  } else if (coding != Coding::kNone) {
    set_scales(tensor, parameters, coding == Coding::kByGroup, storage, obstacles);
  } else if (plain.scalar<int16_t>(7) != 0) {
    tensor.dynamic_axes = 1;  // Until 2024, an input could ask for this itself.
  }

  if (const auto index = plain.scalar<uint32_t>(3); index != 0) {
    // Each row of 4-bit numbers starts on a byte.
    Dims stored = tensor.shape;
    if (tensor.dtype == DType::kU4) stored.back() = round_up(stored.back(), 2);
    tensor.constant = constant_in(find_bytes(storage, index, obstacles), tensor.dtype, stored);
  }
  return tensor;
}

}  // namespace twite::xnnpack
