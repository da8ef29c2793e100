// An NNAPI model as plain data, and the rules that each of its operations must keep. Nothing here
// calls NNAPI, so a node that turns out not to fit can be taken back.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/nnapi/api.h"
#include "base/memory.h"
#include "graph/graph.h"

namespace twite::nnapi {

// The values are NNAPI's.
enum class OpCode : uint8_t {
  kAdd = 0,
  kAveragePool = 1,
  kConcat = 2,
  kConv = 3,
  kDepthwise = 4,
  kDequantize = 6,
  kFloor = 8,
  kDense = 9,
  kLogistic = 14,
  kMaxPool = 17,
  kMul = 18,
  kRelu = 19,
  kRelu1 = 20,
  kRelu6 = 21,
  kReshape = 22,
  kBilinear = 23,
  kSoftmax = 25,
  kTanh = 28,
  kDiv = 30,
  kMean = 31,
  kPad = 32,
  kSlice = 35,
  kSub = 36,
  kTranspose = 37,
  kAbs = 38,
  kExp = 49,
  kGroupedConv = 55,
  kLog = 60,
  kLogSoftmax = 64,
  kMaximum = 65,
  kMinimum = 66,
  kNeg = 67,
  kPadWith = 69,
  kPow = 70,
  kPrelu = 71,
  kQuantize = 72,
  kReduceMax = 77,
  kReduceMin = 78,
  kReduceProduct = 79,
  kReduceSum = 80,
  kSin = 85,
  kSqrt = 88,
  kTransposedConv = 91,
  kNearest = 94,
  kElu = 98,
  kHardSwish = 99,
  kBatchMatMul = 102,
};

const char* name_of(OpCode code);  // "CONV_2D"

// Thrown for a node that NNAPI cannot compute as Twite defines it.
struct Refusal {
  std::string reason;
};

// Unless it `holds`, refuses with "nnapi has no <what>".
void demand(bool holds, const char* what);

using Id = uint32_t;  // An index into Sketch::operands.
inline constexpr Id kNoId = UINT32_MAX;

// How a tensor stands for real numbers: as floats, or as bytes on a grid.
struct Coding {
  float scale = 0;  // 0 for floats.
  int32_t zero_point = 0;

  bool is_bytes() const { return scale != 0; }
  bool operator==(const Coding&) const = default;
};

struct Operand {
  OperandCode code = OperandCode::kFloatTensor;
  Dims shape;
  Coding coding;
  std::shared_ptr<const Buffer> data;  // Of a constant.
  Tensor scales;                       // These two are for kPerChannelTensor.
  uint32_t channel_axis = 0;
};

struct Operation {
  OpCode code = OpCode::kAdd;
  std::vector<Id> inputs;
  Id output = kNoId;
  size_t node = 0;  // What it was made for.
};

// An input or an output.
struct Terminal {
  ValueId value = kNoValue;
  Id operand = kNoId;
  bool flipped = false;  // Whether its bytes have the other signedness on the device.
  size_t bytes = 0;
};

// Turns signed bytes into unsigned ones that are 128 greater, and back.
void flip_bytes(std::byte* bytes, size_t count);

struct Sketch {
  int level = 0;              // The device's feature level, from 1 on.
  bool signed_bytes = false;  // NNAPI cannot mix the two kinds, so all tensors have one.
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  std::vector<Terminal> inputs;
  std::vector<Terminal> outputs;

  void need_level(int least, const char* what) const;

  Id tensor(const Dims& shape, Coding coding);
  Id constant(OperandCode code, const Dims& shape, const void* data, size_t bytes);
  Id number(float value);  // A tensor of one element.

  // Adds an operation on these tensors, and gives its result.
  Id emit(OpCode code, std::initializer_list<Id> tensors, const Dims& shape, Coding coding);
  Id emit_like(OpCode code, Id x);  // The result has x's shape and coding.
  Id view(Id x, const Dims& shape);

  // These give the latest operation more inputs.
  void put(Id operand);
  void put_ints(std::initializer_list<int64_t> scalars);
  void put_list(const Dims& items, bool in_pairs = false);
  void put_flag(bool flag);
  void put_float(float value);
  void put_activation();  // None, unless fuse() is called before the next operation.

  // Whether the latest operation could take this FuseCode.
  bool fuse(int32_t activation);

 private:
  Id open_activation_ = kNoId;
};

}  // namespace twite::nnapi
