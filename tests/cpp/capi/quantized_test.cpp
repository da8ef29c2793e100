// Quantized tensors and metadata through twite.hpp, and so through the C interface.

#include <gtest/gtest.h>

#include <cstring>

#include "capi/onnx_bytes.h"
#include "twite/twite.hpp"

namespace {

// A picture x, int8 [1, 1, 2, 3] with a scale of 0.5 and a zero point of -2, becomes y, uint8 with
// a scale of 0.25 and a zero point of 10.
twite::Model load_requantizer(const std::string& mean = "", const std::string& deviation = "") {
  using onnx_bytes::bytes;
  using onnx_bytes::number;
  constexpr int kUint8 = 2;
  constexpr int kInt8 = 3;
  const auto picture = [](const char* name, int type) {
    std::string shape;
    for (const int size : {1, 1, 2, 3}) shape += bytes(1, number(1, size));
    return bytes(1, name) + bytes(2, bytes(1, number(1, type) + bytes(2, shape)));
  };
  const auto scalar = [](const char* name, int type, auto value) {
    std::string raw(sizeof value, '\0');
    std::memcpy(raw.data(), &value, sizeof value);
    return bytes(5, number(2, type) + bytes(8, name) + bytes(9, raw));
  };
  const auto note = [](const char* key, const std::string& text) {
    return text.empty() ? "" : bytes(14, bytes(1, key) + bytes(2, text));
  };
  const std::string file =
      onnx_bytes::model(onnx_bytes::node("DequantizeLinear", {"x", "a", "b"}, "real") +
                        onnx_bytes::node("QuantizeLinear", {"real", "c", "d"}, "y") +
                        scalar("a", onnx_bytes::kFloat, 0.5F) + scalar("b", kInt8, int8_t{-2}) +
                        scalar("c", onnx_bytes::kFloat, 0.25F) + scalar("d", kUint8, uint8_t{10}) +
                        bytes(11, picture("x", kInt8)) + bytes(12, picture("y", kUint8))) +
      note("twite.mean:x", mean) + note("twite.std:x", deviation) +
      note("twite.labels:y", "red\ngreen\nblue");
  return twite::Model::load_memory(file.data(), file.size());
}

TEST(QuantizedTensors, OutputsKeepTheirTypeAndOutliveTheModel) {
  twite::Tensors inputs;
  inputs.set("x", std::vector<float>{0, 0.5, 1.2F, -2, -4, 50}, {1, 1, 2, 3});
  const twite::Tensors outputs = load_requantizer().run(inputs);
  EXPECT_EQ(outputs[0].values<uint8_t>().to_vector(),
            (std::vector<uint8_t>{10, 12, 14, 2, 0, 210}));
  EXPECT_EQ(outputs[0].to_floats(), (std::vector<float>{0, 0.5, 1, -2, -2.5, 50}));
  EXPECT_EQ(outputs[0].quantization().value_or(twite::Quantization()).scales, std::vector{0.25F});
  EXPECT_FALSE(inputs[0].quantization());
  float too_few = 0;
  EXPECT_THROW(outputs[0].to_floats(&too_few, 1), twite::Error);
}

TEST(QuantizedTensors, ATensorThatTheCallerFilledInIsChecked) {
  const int64_t size = 2;
  std::vector<uint8_t> bytes = {3, 5};
  const std::vector<float> scales = {2, 4};
  const std::vector<int32_t> zero_points = {1, 0};
  std::vector<float> reals(2);
  const auto read = [&](const twite_quantization& how) {
    const twite_tensor nameless = {nullptr, TWITE_DTYPE_UINT8, 1, &size, bytes.data(), 2, &how};
    return twite_tensor_to_floats(&nameless, reals.data(), reals.size());
  };
  ASSERT_EQ(read({2, scales.data(), zero_points.data(), 0}), TWITE_OK);
  EXPECT_EQ(reals, (std::vector<float>{4, 20}));
  EXPECT_EQ(read({2, nullptr, zero_points.data(), 0}), TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(read({2, scales.data(), nullptr, 0}), TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(read({2, scales.data(), zero_points.data(), size_t{1} << 31}),
            TWITE_ERROR_INVALID_INPUT);
}

TEST(QuantizedTensors, AConverterFollowsItsInput) {
  const std::vector<uint8_t> rgb = {0, 10, 20, 100, 200, 255};
  twite::Pixels pixels;
  pixels.set_packed(twite::PixelFormat::kRgb, 2, 1, rgb.data(), rgb.size());
  const auto prepared = [&](const twite::Model& model) {
    twite::Tensors inputs;
    twite::ImageConverter(model).convert(pixels, inputs, "x");
    EXPECT_EQ(inputs[0].shape().to_vector(), model.inputs()[0].shape);
    return inputs[0].values<int8_t>().to_vector();
  };
  const std::vector<int8_t> levels = {-128, -118, -108, -28, 72, 127};
  EXPECT_EQ(prepared(load_requantizer()), levels);
  EXPECT_EQ(prepared(load_requantizer("126.75", "2")), levels);  // Within a step of the formula.
  EXPECT_EQ(prepared(load_requantizer("0\n10\n100", "4\n1\n10")),
            (std::vector<int8_t>{-2, -2, -18, 48, 127, 29}));
}

TEST(QuantizedTensors, NotesInAnOnnxFileBecomeTheSpecs) {
  const twite::Model model = load_requantizer("1.5", "2");
  EXPECT_EQ(model.outputs()[0].labels, (std::vector<std::string>{"red", "green", "blue"}));
  EXPECT_EQ(model.inputs()[0].normalization.value_or(twite::Normalization()).mean,
            std::vector{1.5F});
  EXPECT_TRUE(model.info().metadata.empty());
  EXPECT_THROW(load_requantizer("1.5", "0"), twite::Error);
  EXPECT_THROW(load_requantizer("one", "2"), twite::Error);
}

}  // namespace
