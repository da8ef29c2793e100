// Caffe2's pairs of nets, through twite.hpp. No internal header may be included here.

#include <gtest/gtest.h>

#include <cstdio>

#include "capi/onnx_bytes.h"
#include "twite/twite.hpp"

namespace {

// A Caffe2 model that gives max(x + w, 0), for w = (1, 2, 3).
struct Nets {
  std::string init;
  std::string predict;
};

Nets shifting_nets() {
  using onnx_bytes::bytes;
  using onnx_bytes::number;
  const std::string shape = bytes(5, bytes(1, "shape") + number(6, 3));
  const std::string values =
      bytes(5, bytes(1, "values") + number(6, 1) + number(6, 2) + number(6, 3));
  return {bytes(2, bytes(2, "w") + bytes(4, "GivenTensorFill") + shape + values),
          bytes(2, bytes(1, "x") + bytes(1, "w") + bytes(2, "y") + bytes(4, "Add")) +
              bytes(2, bytes(1, "y") + bytes(2, "y") + bytes(4, "Relu")) + bytes(8, "y")};
}

std::vector<float> shifted_by(const twite::Model& model) {
  twite::Tensors inputs;
  inputs.set("x", std::vector<float>{-5, 0, 5}, {1, 3});
  const twite::Tensors outputs = model.run(inputs);
  return outputs["y"].values<float>().to_vector();
}

TEST(Pairs, LoadFromMemoryAndFromDescriptorsInEitherOrder) {
  const auto [a, b] = shifting_nets();
  const std::vector<float> expected{0, 2, 8};
  EXPECT_EQ(shifted_by(twite::Model::load_pair_memory(a.data(), a.size(), b.data(), b.size())),
            expected);
  EXPECT_EQ(shifted_by(twite::Model::load_pair_lent_memory(b.data(), b.size(), a.data(), a.size())),
            expected);

  std::FILE* file = std::tmpfile();
  ASSERT_NE(file, nullptr);
  std::fputs(("pad" + a + b).c_str(), file);
  std::fflush(file);
  const auto length = static_cast<int64_t>(a.size());
  const auto model =
      twite::Model::load_pair_fd(fileno(file), 3 + length, -1, fileno(file), 3, length);
  std::fclose(file);
  EXPECT_EQ(shifted_by(model), expected);
}

TEST(Pairs, RefuseNullPointers) {
  twite_model* model = nullptr;
  EXPECT_EQ(twite_model_load_pair(nullptr, nullptr, nullptr, &model), TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(twite_model_load_pair_memory("a", 1, nullptr, 1, nullptr, &model),
            TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(model, nullptr);
}

}  // namespace
