#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// Kernels count on sizes that could exist. With this one, their estimates of work would overflow.
TEST(VastOutputs, AreRefusedBeforeAKernelIsBound) {
  const Shape pads{1 << 26, 1 << 26};
  const op::Conv conv{{{3, 3}, {2, 2}, {1, 1}, pads, pads}};
  const BuiltModel model({input_spec("x", DType::kF32, {"1", "1", "1", "128"})}, 1,
                         [&](Builder& builder, const Values& in) {
                           const Value weights =
                               make::constant(builder, Random(1).floats({16, 128, 3, 3}));
                           return Values{builder.add(conv, {in[0], weights})};
                         });
  // A 32-bit process cannot even count the bytes.
  const Code code = sizeof(size_t) == 8 ? Code::kOutOfMemory : Code::kLimitExceeded;
  expect_failure(code, "", [&] { model.run({{"x", Random(2).floats({1, 1, 1, 128})}}); });
}

}  // namespace
}  // namespace twite::test
