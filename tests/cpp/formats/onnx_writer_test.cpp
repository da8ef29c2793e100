// What needs a weight too large to make. tests/python/test_onnx_export*.py have the rest.
#include "formats/onnx_writer/onnx_writer.h"

#include <gtest/gtest.h>

#include <cstring>

#include "support/failure.h"

namespace twite::test {
namespace {

class WatchedZeros final : public Constant {
 public:
  explicit WatchedZeros(int64_t count) : Constant(DType::kU8, {count}, 1) {}
  void read(int64_t /*first*/, int64_t count, void* target) const override {
    std::memset(target, 0, static_cast<size_t>(count));
    longest_read = std::max(longest_read, count);
  }

  mutable int64_t longest_read = 0;
};

// A model whose output is its weight.
class LoneWeight final : public ModelFile {
 public:
  explicit LoneWeight(int64_t bytes) : weight(std::make_shared<WatchedZeros>(bytes)) {}
  const Description& description() const override { return description_; }
  Graph import(const ImportOptions& /*options*/) const override {
    Builder builder;
    builder.add_output("y", builder.add_constant(weight, "w"));
    return builder.finish();
  }

  std::shared_ptr<WatchedZeros> weight;

 private:
  Description description_;
};

TEST(OnnxWriter, StreamsAWeight) {
  const LoneWeight model(10'000'001);
  size_t written = 0;
  onnx_writer::write(model, {}, [&](const void* /*data*/, size_t bytes) { written += bytes; });
  EXPECT_GT(written, 10'000'001U);
  EXPECT_LT(written, 10'001'000U);
  EXPECT_LT(model.weight->longest_read, 1'000'000);
}

TEST(OnnxWriter, OneStreamRefusesMoreThanTwoGigabytesBeforeItWrites) {
  expect_failure(Code::kLimitExceeded, "2 GB", [] {
    onnx_writer::write(LoneWeight(INT32_MAX), {},
                       [](const void* /*data*/, size_t /*bytes*/) { ADD_FAILURE(); });
  });
}

}  // namespace
}  // namespace twite::test
