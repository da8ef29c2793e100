#include "backends/nnapi/sketch.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace twite::nnapi {
namespace {

// What an operation on bytes asks of its result's grid.
enum class GridRule : uint8_t { kAny, kSame, kZeroToOne, kMinusOneToOne };

struct OperationRow {
  OpCode code;
  uint8_t float_level;  // The first feature level that has it. 0 if none does.
  uint8_t byte_level;
  GridRule rule;
  const char* name;
};

const OperationRow& operation_row(OpCode code) {
  using enum OpCode;
  using enum GridRule;
  static constexpr OperationRow kRows[] = {
      {kAdd, 1, 1, kAny, "ADD"},
      {kAveragePool, 1, 1, kSame, "AVERAGE_POOL_2D"},
      {kConcat, 1, 1, kSame, "CONCATENATION"},
      {kConv, 1, 1, kAny, "CONV_2D"},
      {kDepthwise, 1, 1, kAny, "DEPTHWISE_CONV_2D"},
      {kDequantize, 1, 0, kAny, "DEQUANTIZE"},
      {kFloor, 1, 0, kAny, "FLOOR"},
      {kDense, 1, 1, kAny, "FULLY_CONNECTED"},
      {kLogistic, 1, 1, kZeroToOne, "LOGISTIC"},
      {kMaxPool, 1, 1, kSame, "MAX_POOL_2D"},
      {kMul, 1, 1, kAny, "MUL"},
      {kRelu, 1, 1, kSame, "RELU"},
      {kRelu1, 1, 1, kSame, "RELU1"},
      {kRelu6, 1, 1, kSame, "RELU6"},
      {kReshape, 1, 1, kSame, "RESHAPE"},
      {kBilinear, 1, 3, kSame, "RESIZE_BILINEAR"},
      {kSoftmax, 1, 1, kZeroToOne, "SOFTMAX"},
      {kTanh, 1, 3, kMinusOneToOne, "TANH"},
      {kDiv, 2, 0, kAny, "DIV"},
      {kMean, 2, 2, kSame, "MEAN"},
      {kPad, 2, 3, kSame, "PAD"},  // Level 2 pads bytes too, but with no defined value.
      {kSlice, 2, 2, kSame, "STRIDED_SLICE"},
      {kSub, 2, 3, kAny, "SUB"},
      {kTranspose, 2, 2, kSame, "TRANSPOSE"},
      {kAbs, 3, 0, kAny, "ABS"},
      {kExp, 3, 0, kAny, "EXP"},
      {kGroupedConv, 3, 3, kAny, "GROUPED_CONV_2D"},
      {kLog, 3, 0, kAny, "LOG"},
      {kLogSoftmax, 3, 0, kAny, "LOG_SOFTMAX"},
      {kMaximum, 3, 3, kAny, "MAXIMUM"},
      {kMinimum, 3, 3, kAny, "MINIMUM"},
      {kNeg, 3, 0, kAny, "NEG"},
      {kPadWith, 3, 3, kSame, "PAD_V2"},
      {kPow, 3, 0, kAny, "POW"},
      {kPrelu, 3, 3, kAny, "PRELU"},
      {kQuantize, 0, 3, kAny, "QUANTIZE"},
      {kReduceMax, 3, 3, kSame, "REDUCE_MAX"},
      {kReduceMin, 3, 3, kSame, "REDUCE_MIN"},
      {kReduceProduct, 3, 0, kAny, "REDUCE_PROD"},
      {kReduceSum, 3, 0, kAny, "REDUCE_SUM"},
      {kSin, 3, 0, kAny, "SIN"},
      {kSqrt, 3, 0, kAny, "SQRT"},
      {kTransposedConv, 3, 3, kAny, "TRANSPOSE_CONV_2D"},
      {kNearest, 3, 3, kSame, "RESIZE_NEAREST_NEIGHBOR"},
      {kElu, 4, 0, kAny, "ELU"},
      {kHardSwish, 4, 4, kAny, "HARD_SWISH"},
      {kBatchMatMul, 6, 0, kAny, "BATCH_MATMUL"},
  };
  return *std::ranges::find(kRows, code, &OperationRow::code);
}

int32_t narrowed(int64_t value) {
  demand(value == static_cast<int32_t>(value), "sizes beyond 32 bits");
  return static_cast<int32_t>(value);
}

}  // namespace

const char* name_of(OpCode code) { return operation_row(code).name; }

void demand(bool holds, const char* what) {
  if (!holds) throw Refusal{str("nnapi has no ", what)};
}

void flip_bytes(std::byte* bytes, size_t count) {
  constexpr uint64_t kSigns = 0x8080808080808080;
  for (uint64_t word = 0; count >= sizeof(word); count -= sizeof(word), bytes += sizeof(word)) {
    std::memcpy(&word, bytes, sizeof(word));
    word ^= kSigns;
    std::memcpy(bytes, &word, sizeof(word));
  }
  while (count > 0) bytes[--count] ^= std::byte{0x80};
}

void Sketch::need_level(int least, const char* what) const {
  if (level >= least) return;
  throw Refusal{
      str(what, " needs nnapi's feature level ", least, ", and the device has level ", level)};
}

Id Sketch::tensor(const Dims& shape, Coding coding) {
  const int64_t count = element_count(shape);
  demand(shape.size() <= 4, "tensors of more than 4 axes");
  demand(count > 0, "empty tensors");
  demand(count <= INT32_MAX / 4, "tensors of 2 GB");
  Operand& operand = operands.emplace_back();
  if (coding.is_bytes()) {
    operand.code = signed_bytes ? OperandCode::kSignedTensor : OperandCode::kUnsignedTensor;
  }
  operand.shape = shape;
  if (shape.empty()) operand.shape.push_back(1);  // To NNAPI, no axes means an unknown rank.
  operand.coding = coding;
  return static_cast<Id>(operands.size() - 1);
}

Id Sketch::constant(OperandCode code, const Dims& shape, const void* data, size_t bytes) {
  const Id id = tensor(shape, {});
  auto buffer = std::make_shared<Buffer>(bytes);
  std::memcpy(buffer->data(), data, bytes);
  operands[id].code = code;
  operands[id].shape = shape;
  operands[id].data = std::move(buffer);
  return id;
}

Id Sketch::number(float value) {
  return constant(OperandCode::kFloatTensor, {1}, &value, sizeof(value));
}

Id Sketch::emit(OpCode code, std::initializer_list<Id> tensors, const Dims& shape, Coding coding) {
  const OperationRow& row = operation_row(code);
  const int least = coding.is_bytes() ? row.byte_level : row.float_level;
  demand(least != 0, "such operation on bytes");
  need_level(least, row.name);
  if (coding.is_bytes() && row.rule != GridRule::kAny) {
    const int32_t lowest = signed_bytes ? -128 : 0;
    Coding fixed = operands[*tensors.begin()].coding;
    if (row.rule == GridRule::kZeroToOne) fixed = {1.0F / 256, lowest};
    if (row.rule == GridRule::kMinusOneToOne) fixed = {1.0F / 128, lowest + 128};
    demand(coding == fixed, "such operation onto this grid");
  }
  const Id result = tensor(shape, coding);
  Operation& operation = operations.emplace_back();
  operation.code = code;
  operation.output = result;
  for (const Id id : tensors) put(id);
  open_activation_ = kNoId;
  return result;
}

Id Sketch::emit_like(OpCode code, Id x) {
  return emit(code, {x}, Dims(operands[x].shape), operands[x].coding);
}

Id Sketch::view(Id x, const Dims& shape) {
  const Dims from = operands[x].shape;
  if (from == shape || (shape.empty() && from.size() == 1)) return x;
  demand(element_count(from) == element_count(shape), "broadcast");
  const Id y = emit(OpCode::kReshape, {x}, shape, operands[x].coding);
  put_list(operands[y].shape);
  return y;
}

void Sketch::put(Id operand) { operations.back().inputs.push_back(operand); }

void Sketch::put_ints(std::initializer_list<int64_t> scalars) {
  for (const int64_t scalar : scalars) {
    const int32_t value = narrowed(scalar);
    put(constant(OperandCode::kInt, {}, &value, sizeof(value)));
  }
}

void Sketch::put_list(const Dims& items, bool in_pairs) {
  std::array<int32_t, kMaxRank> values{};
  std::ranges::transform(items, values.begin(), narrowed);
  const Dims shape = in_pairs ? Dims{items.size() / 2, 2} : Dims{items.size()};
  put(constant(OperandCode::kIntTensor, shape, values.data(), sizeof(int32_t) * items.size()));
}

void Sketch::put_flag(bool flag) { put(constant(OperandCode::kBool, {}, &flag, 1)); }

void Sketch::put_float(float value) {
  put(constant(OperandCode::kFloat, {}, &value, sizeof(value)));
}

void Sketch::put_activation() {
  put_ints({0});
  open_activation_ = operations.back().inputs.back();
}

bool Sketch::fuse(int32_t activation) {
  if (open_activation_ == kNoId) return false;
  *operands[std::exchange(open_activation_, kNoId)].data->as<int32_t>() = activation;
  return true;
}

}  // namespace twite::nnapi
