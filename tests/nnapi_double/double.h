// A test double of NNAPI, written from the NDK's reference. It is no driver. It holds its caller to
// the documented rules, and computes each operation by its documented formula on real numbers.
//
// A test sets it up with nnapi_double_configure(), or with NNAPI_DOUBLE in the environment. The
// text is words, with spaces between them:
//
//   device=NAME,TYPE,LEVEL[,lacks...]  a DeviceTypeCode and a feature level from 1 on. It lacks the
//                                      operations that are named, and with `floats` all on floats.
//   version=TEXT                       of every driver
//   fail=FUNCTION,CODE                 as in fail=Execution_compute,14
//   hang=FUNCTION                      until the next configuration
//   slow                               a computation takes 50 ms more
//   recall                             it gives its first results again, at once
//   wrong                              its results are wrong
//
// nnapi_double_log() gives a line for each thing that it was asked since, and for each broken rule.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nnapi_double {

enum Result : int { kUnexpectedNull = 3, kBadData = 4, kOpFailed = 5, kBadState = 6 };

enum Type : int32_t {
  kFloat32 = 0,
  kInt32 = 1,
  kTensorFloat32 = 3,
  kTensorInt32 = 4,
  kQuant8 = 5,
  kBool = 6,
  kPerChannel = 11,
  kQuant8Signed = 14,
};

struct Violation {
  int result;
  std::string rule;
};

inline void require(bool holds, const char* rule, int result = kBadData) {
  if (!holds) throw Violation{result, rule};
}

using Sizes = std::vector<int>;
size_t count_of(const Sizes& sizes);

struct Operand {
  int32_t type = 0;
  Sizes sizes;
  float scale = 0;
  int32_t zero_point = 0;
  std::vector<float> scales;  // These two are for kPerChannel.
  uint32_t channel_axis = 0;
  // Of a constant. As in NNAPI, a large one is not copied.
  std::vector<char> copy;
  const void* borrowed = nullptr;

  const void* data() const { return copy.empty() ? borrowed : copy.data(); }
  bool is_quantized() const { return type == kQuant8 || type == kQuant8Signed; }
  size_t bytes() const;
};

struct Operation {
  int32_t code = 0;
  std::vector<uint32_t> inputs;
  uint32_t output = 0;
};

// Real numbers. Without them it serves to work out sizes.
struct Array {
  Sizes sizes;
  std::vector<float> values;
};

// ---- rules.cpp

std::string name_of(int32_t code);

// Throws unless the operands' types and grids are legal. Gives the first feature level that has it.
int check_operation(const std::vector<Operand>& operands, const Operation& operation);

// ---- operations.cpp

Array decode(const Operand& operand, const void* data);
void encode(const Operand& operand, const Array& array, void* data);

// Throws unless the sizes and parameters are legal. If the first input has no values, nor has the
// result.
Array evaluate(const std::string& name, const std::vector<Array>& inputs);

// ---- stage.cpp: what the test has set up

struct Device {
  std::string name;
  int32_t type = 0;
  int level = 0;
  std::vector<std::string> lacks;
};

const std::vector<Device>& devices();
const char* driver_version();
bool is_set(const std::string& word);
void log(const std::string& line);

// Hangs if it is told to, and gives the code that the function is to fail with, or 0.
int injected_fault(const std::string& function);

}  // namespace nnapi_double

#define NNAPI_DOUBLE_EXPORT extern "C" __attribute__((visibility("default")))
