// Networks and new heads, through the C interface.

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "capi/onnx_bytes.h"
#include "twite/twite.h"

namespace {

class CNetwork : public testing::Test {
 protected:
  using Sizes = std::vector<int64_t>;

  void TearDown() override {
    twite_network_destroy(network);
    twite_model_destroy(model);
  }

  void start(const Sizes& shape) {
    twite_network_destroy(network);
    ASSERT_EQ(twite_network_create(shape.data(), shape.size(), &network), TWITE_OK);
  }

  twite_status build() {
    twite_model_destroy(model);
    return twite_network_build(network, nullptr, &model);
  }

  void set(twite_status (*setter)(twite_network*, const int64_t*, size_t), const Sizes& sizes) {
    ASSERT_EQ(setter(network, sizes.data(), sizes.size()), TWITE_OK);
  }

  static const twite_model_info& info_of(const twite_model* any) {
    const twite_model_info* info = nullptr;
    EXPECT_EQ(twite_model_get_info(any, &info), TWITE_OK);
    return *info;
  }

  static Sizes sizes_of(const twite_spec* spec) { return {spec->shape, spec->shape + spec->rank}; }

  static void expect_refusal(twite_status status, const std::string& text) {
    EXPECT_EQ(status, TWITE_ERROR_INVALID_ARGUMENT) << text;
    const std::string message = twite_last_error();
    EXPECT_NE(message.find(text), std::string::npos) << message;
  }

  static std::vector<float> answer(const twite_model* any, const Sizes& shape) {
    size_t count = 1;
    for (const int64_t size : shape) count *= static_cast<size_t>(size);
    const std::vector<float> x(count, 0.5F);
    twite_tensors* inputs = nullptr;
    twite_tensors* outputs = nullptr;
    twite_tensors_create(&inputs);
    twite_tensors_create(&outputs);
    twite_tensors_set(inputs, "", TWITE_DTYPE_FLOAT32, shape.data(), shape.size(), x.data(),
                      count * sizeof(float));
    std::vector<float> y;
    const twite_tensor* output = nullptr;
    if (twite_model_run(any, inputs, outputs, nullptr) == TWITE_OK &&
        twite_tensors_at(outputs, 0, &output) == TWITE_OK) {
      const auto* first = static_cast<const float*>(output->data);
      y.assign(first, first + output->bytes / sizeof(float));
    }
    twite_tensors_destroy(inputs);
    twite_tensors_destroy(outputs);
    return y;
  }

  twite_network* network = nullptr;
  twite_model* model = nullptr;
};

TEST_F(CNetwork, WorksOutEachLayersSizes) {
  start({1, 28, 28});
  twite_network_add_convolution(network, 6, 5);
  set(twite_network_set_layer_padding, {2});
  twite_network_add_max_pool(network, 2);
  twite_network_add_convolution(network, 16, 5);
  twite_network_add_mean_pool(network, 2);
  twite_network_add_flatten(network);
  for (const int outputs : {120, 84, 10}) twite_network_add_dense(network, outputs);
  ASSERT_EQ(build(), TWITE_OK) << twite_last_error();
  const twite_model_info& info = info_of(model);
  EXPECT_EQ(info.parameter_count, 61706U);  // LeNet-5's.
  EXPECT_STREQ(info.inputs[0]->name, "input");
  EXPECT_STREQ(info.inputs[0]->size_names[0], "batch");
  EXPECT_STREQ(info.outputs[0]->name, "output");
  EXPECT_EQ(sizes_of(info.outputs[0]), (Sizes{-1, 10}));
  EXPECT_EQ(answer(model, {3, 1, 28, 28}).size(), 30U);
}

// The weight and the bias are 2u - 1 for the first u of SplitMix64's streams 0 and 1 of seed 7.
TEST_F(CNetwork, ASeedGivesTheSameBitsOnEveryPlatform) {
  start({1});
  twite_network_set_seed(network, 7);
  twite_network_add_dense(network, 1);
  ASSERT_EQ(build(), TWITE_OK);
  EXPECT_EQ(answer(model, {1, 1}), std::vector{0x1.c0147ap-3F * 0.5F + -0x1.fde71ep-4F});
}

TEST_F(CNetwork, NamesTheLayerThatDoesNotFit) {
  struct Case {
    Sizes shape;
    std::function<void()> add;
    const char* message;
  };
  const auto convolve = [&] { twite_network_add_convolution(network, 4, 3); };
  const auto dense = [&] { twite_network_add_dense(network, 2); };
  const auto begin = [&] { twite_network_begin_residual(network); };
  const auto end = [&] { twite_network_end_residual(network); };
  const auto name = [&](const char* text) { twite_network_set_layer_name(network, text); };
  const auto flatten = [&] { twite_network_add_flatten(network); };
  // clang-format off
  const Case cases[] = {
      {{4}, [] {}, "the network has no layers"},
      {{}, dense, "the input's shape is [], but must be [features]"},
      {{-1, 4}, dense, "leave out the batch"},
      {{0}, dense, "each size must be from 1"},
      {{3, 8, 8}, [&] { convolve(); dense(); },
       "layer \"dense1\" (dense), which gets [batch, 4, 6, 6]: it needs [batch, features]; put a "
       "flatten"},
      {{4}, convolve, "(convolution), which gets [batch, 4]: it needs [batch, channels, length]"},
      {{3, 4, 4}, [&] { convolve(); convolve(); },
       "\"conv2\" (convolution), which gets [batch, 4, 2, 2]: its kernel [3, 3] is larger"},
      {{3, 8}, [&] { convolve(); set(twite_network_set_layer_stride, {1, 2}); },
       "its stride is [1, 2]; give one size"},
      {{3, 8}, [&] { convolve(); set(twite_network_set_layer_padding, {-1}); }, "padding is -1"},
      {{3, 8}, [&] { convolve(); twite_network_set_layer_groups(network, 2); },
       "its 2 groups must divide both the 3 channels"},
      {{3, 8},
       [&] { twite_network_add_max_pool(network, 2); set(twite_network_set_layer_padding, {2}); },
       "more than half of its kernel"},
      {{3, -1}, flatten, "which gets [batch, 3, length]: it needs fixed sizes"},
      {{4}, [&] { twite_network_add_dense(network, 0); }, "number of outputs is 0"},
      {{4}, [&] { twite_network_add_dropout(network, 1); }, "its share is 1"},
      {{4}, [&] { dense(); twite_network_add_embedding(network, 5, 2); }, "must be the first"},
      {{4}, [&] { dense(); name("dense2"); dense(); }, "two layers are named \"dense2\""},
      {{4}, [&] { dense(); name("twite"); }, "cannot be named"},
      {{4}, [&] { begin(); dense(); }, "\"residual1\" is never ended"},
      {{3, 8}, [&] { begin(); flatten(); end(); }, "flatten or pool globally after the block"},
      {{3, 8}, [&] { begin(); convolve(); end(); name("block"); },
       "\"block\" (residual), which gets [batch, 3, 8]: its layers give [batch, 4, 6]"},
  };
  // clang-format on
  for (const Case& each : cases) {
    start(each.shape);
    each.add();
    expect_refusal(build(), each.message);
    EXPECT_EQ(model, nullptr);
  }
}

TEST_F(CNetwork, RefusesWrongCallsAndStaysAsItWas) {
  start({4});
  expect_refusal(twite_network_set_layer_bias(network, 0), "add a layer before");
  expect_refusal(twite_network_end_residual(network), "no residual block");
  expect_refusal(twite_network_add_activation(network, "rleu"), "there are relu, relu6");
  expect_refusal(twite_network_add_activation(network, nullptr), "`name` is NULL");
  expect_refusal(twite_network_add_dense(nullptr, 1), "`network` is NULL");
  twite_network_add_dense(network, 2);
  expect_refusal(twite_network_set_layer_groups(network, 2), "(dense) has no groups");
  expect_refusal(twite_network_set_layer_kernel(network, nullptr, 1), "`sizes` is NULL");
  expect_refusal(twite_network_build(network, nullptr, nullptr), "`model` is NULL");
  ASSERT_EQ(build(), TWITE_OK);
  EXPECT_EQ(info_of(model).parameter_count, 10U);
}

TEST_F(CNetwork, WeightsBeyondAllMemoryAreAnError) {
  start({1 << 24});
  twite_network_add_dense(network, 1 << 24);
  const twite_status status = build();
  EXPECT_TRUE(status == TWITE_ERROR_OUT_OF_MEMORY || status == TWITE_ERROR_LIMIT_EXCEEDED);
}

TEST_F(CNetwork, AHeadOutlivesItsModel) {
  const std::string file = onnx_bytes::perceptron(8, 2);
  twite_model* body = nullptr;
  ASSERT_EQ(twite_model_load_memory(file.data(), file.size(), nullptr, &body), TWITE_OK);
  expect_refusal(twite_model_with_head(body, 0, nullptr, &model), "classes, not 0");
  twite_head_options* options = nullptr;
  twite_head_options_create(&options);
  twite_head_options_set_output(options, "nothing");
  expect_refusal(twite_model_with_head(body, 3, options, &model), "no output \"nothing\"");
  twite_head_options_destroy(options);
  const twite_status status = twite_model_with_head(body, 3, nullptr, &model);
  twite_model_destroy(body);
  ASSERT_EQ(status, TWITE_OK) << twite_last_error();
  EXPECT_EQ(sizes_of(info_of(model).outputs[0]), (Sizes{-1, 3}));
  EXPECT_EQ(answer(model, {2, 8}).size(), 6U);
}

}  // namespace
