// The quantizer through the C++ interface, so that it also runs under the sanitizers and on Arm.

#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "support/folder.h"
#include "twite/twite.hpp"

namespace {

namespace api = twite::v1;

// Its odd sizes leave a part of a block, and half a byte.
api::Model small_classifier() {
  api::Network network({3, 6, 6});
  network.convolution(6, 3).batch_norm().activation("relu");
  network.begin_residual().convolution(6, 3).same_padding().groups(3).end_residual();
  return network.convolution(5, 2).activation("relu6").flatten().dense(7).build();
}

api::Tensors waves() {
  std::vector<float> pixels(size_t{8} * 3 * 6 * 6);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = std::sin(static_cast<float>(i * i % 101));
  api::Tensors inputs;
  inputs.set("input", pixels, {8, 3, 6, 6});
  return inputs;
}

double relative_change(const api::Model& before, const api::Model& after) {
  const api::Tensors expected = before.run(waves());
  const api::Tensors got = after.run(waves());
  const auto wanted = expected[0].values<float>();
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    errors += std::pow(got[0].values<float>()[i] - wanted[i], 2);
    squares += std::pow(wanted[i], 2);
  }
  return std::sqrt(errors / squares);
}

// A rounding to 8 bits costs under 1%, and one to 4 bits about 7%.
TEST(Quantizer, EachModeStaysNearTheFloatModel) {
  const twite::test::TemporaryFolder folder;
  const std::string path = folder.path() + "/quantized.onnx";
  const api::Model model = small_classifier();
  for (const std::string mode : {"dynamic", "static", "int4", "int8_weights"}) {
    SCOPED_TRACE(mode);
    api::Quantizer quantizer(model, {api::quantizer_mode_from_name(mode)});
    ASSERT_EQ(quantizer.layers().size(), 4U);
    EXPECT_EQ(quantizer.layers()[3].weight_count, 45U * 7);
    if (mode == "static") quantizer.calibrate(waves());
    quantizer.export_to(path);
    const double change = relative_change(model, api::Model::load(path));
    EXPECT_GT(change, 0);
    EXPECT_LT(change, mode == "int4" ? 0.12 : 0.03);
  }
}

TEST(Quantizer, ACancelledExportLeavesTheOldFileAndNothingElse) {
  const twite::test::TemporaryFolder folder;
  const std::string path = folder.write("quantized.onnx", "old");
  const api::Quantizer quantizer(small_classifier());
  api::CancelToken token;
  token.cancel();
  EXPECT_EQ(twite_quantizer_export(quantizer.handle(), path.c_str(), token.handle()),
            TWITE_ERROR_CANCELLED);
  EXPECT_EQ(twite::test::file_text(path), "old");
  EXPECT_EQ(folder.names(), twite::test::FileNames{"quantized.onnx"});
}

}  // namespace
