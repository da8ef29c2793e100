#include "backends/cpu_fixture.h"

namespace twite::test {
namespace {

// The values are those of the ONNX specification's example for QuantizeLinear.
TEST_P(IntegerOperators, QuantizingRoundsToEvenAndSaturates) {
  check(op::Quantize{},
        {floats({6}, {0, 2, 3, 1000, -254, -1000}),
         {floats({1}, {2}), true},
         {ints({1}, {128}, DType::kU8), true}},
        identical, ints({6}, {128, 129, 130, 255, 1, 0}, DType::kU8));
}

}  // namespace
}  // namespace twite::test
