// twite.hpp, as a user sees it. No internal header may be included here: their names overlap.

#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <span>

#include "capi/onnx_bytes.h"
#include "twite/twite.hpp"

namespace {

using twite::Status;
using Floats = std::vector<float>;

twite::Model load(const twite::Options& options = {}, const std::string& op = "Sub") {
  const std::string file = onnx_bytes::binary(op);
  return twite::Model::load_memory(file.data(), file.size(), options);
}

twite::Tensors make_inputs() {
  twite::Tensors inputs;
  inputs.set("b", std::array<float, 3>{1, 2, 3}, {1, 3}).set("a", Floats{5, 4, 3}, {1, 3});
  return inputs;
}

Floats run(const twite::Model& model) {
  const twite::Tensors outputs = model.run(make_inputs());
  return outputs["y"].values<float>().to_vector();
}

template <typename Call>
std::optional<Status> failure_of(const Call& call, const std::string& mentioning = "") {
  try {
    call();
  } catch (const twite::Error& error) {
    EXPECT_NE(std::string(error.what()).find(mentioning), std::string::npos) << error.what();
    return error.code();
  }
  return std::nullopt;
}

static_assert(twite::dtype_of<const float>() == twite::DType::kFloat32);
static_assert(twite::dtype_of<long long>() == twite::DType::kInt64);
static_assert(twite::dtype_of<uint8_t>() == twite::DType::kUint8);
static_assert(twite::dtype_of<bool>() == twite::DType::kBool);
static_assert(!std::is_copy_constructible_v<twite::Model>);
static_assert(std::is_nothrow_move_assignable_v<twite::Model>);

template <typename List>
constexpr bool kCanBeIndexed = requires { std::declval<List>()[0]; };
static_assert(kCanBeIndexed<twite::Tensors&> && !kCanBeIndexed<twite::Tensors>);

TEST(Wrapper, LoadsFromMemoryAndFromADescriptor) {
  const std::string file = onnx_bytes::binary("Sub");
  EXPECT_EQ(run(load()), (Floats{4, 2, 0}));
  EXPECT_EQ(run(twite::Model::load_lent_memory(file.data(), file.size())), (Floats{4, 2, 0}));

  std::FILE* padded = std::tmpfile();
  ASSERT_NE(padded, nullptr);
  std::fputs(("pad" + file + "ding").c_str(), padded);
  std::fflush(padded);
  const auto model = twite::Model::load_fd(fileno(padded), 3, static_cast<int64_t>(file.size()));
  std::fclose(padded);
  EXPECT_EQ(run(model), (Floats{4, 2, 0}));
}

TEST(Wrapper, DescriptionsOutliveTheirModel) {
  const twite::ModelInfo info = load().info();
  EXPECT_EQ(info.format, "onnx");
  ASSERT_EQ(info.inputs.size(), 2U);
  EXPECT_EQ(info.inputs[1].name, "b");
  EXPECT_EQ(info.inputs[1].dtype, twite::DType::kFloat32);
  EXPECT_EQ(info.inputs[1].shape, (std::vector<int64_t>{-1, 3}));
  EXPECT_EQ(info.inputs[1].size_names, (std::vector<std::string>{"n", ""}));
  ASSERT_EQ(info.operators.size(), 1U);
  EXPECT_EQ(info.operators[0].unsupported, std::nullopt);
}

TEST(Wrapper, TensorsAreListedInOrderAndViewedByType) {
  twite::Tensors list = make_inputs();
  list.set("scalar", std::vector<int64_t>{7}, {});
  list.set("copy", Floats{0, 0, 0}, list["a"].shape());
  std::string names;
  for (const twite::TensorView tensor : list) names += tensor.name() + std::string(" ");
  EXPECT_EQ(names, "b a scalar copy ");
  EXPECT_TRUE(list["scalar"].shape().empty());
  const std::span<const int64_t> scalar = list[2].values<const int64_t>();
  EXPECT_EQ(scalar[0], 7);

  EXPECT_EQ(failure_of([&] { list["a"].values<int32_t>(); }, "float32"), Status::kInvalidArgument);
  EXPECT_TRUE(failure_of([&] { list["absent"]; }, "absent"));
  EXPECT_TRUE(failure_of([&] { list[4]; }));
  EXPECT_TRUE(failure_of([&] { list.set("short", Floats{1}, {2}); }));
  list.clear();
  EXPECT_EQ(list.size(), 0U);
}

TEST(Wrapper, LentMemoryIsReadAndWrittenInPlace) {
  Floats a(3);
  Floats y(3);
  twite::Tensors inputs = make_inputs();
  twite::Tensors outputs;
  inputs.lend("a", a, {1, 3});
  outputs.lend("y", y, {1, 3});
  a[0] = 10;
  load().run(inputs, outputs);
  EXPECT_EQ(y, (Floats{9, -2, -3}));
}

TEST(Wrapper, OptionsReachTheLibrary) {
  const twite::Model model = load({.backend = twite::backend_from_name("reference")});
  twite::Tensors outputs;
  EXPECT_EQ(model.placement().steps.at(0).backend, "reference");
  EXPECT_EQ(model.profile(make_inputs(), outputs).steps.at(0).output, "float32 [1, 3]");
  EXPECT_EQ(outputs[0].values<float>()[0], 4);
  EXPECT_TRUE(load({.lazy = true}, "Unheard").info().operators.at(0).unsupported);
  EXPECT_EQ(failure_of([] { load({.disable_optimizations = {"nothing"}}); }, "nothing"),
            Status::kInvalidArgument);
}

TEST(Wrapper, ATokenStopsLoadsAndRuns) {
  twite::CancelToken token;
  twite::RunOptions options;
  options.set_cancel_token(token);
  const twite::Model model = load({.cancel_token = &token});
  twite::Tensors outputs;
  model.run(make_inputs(), outputs, options);
  token.cancel();
  EXPECT_EQ(failure_of([&] { model.run(make_inputs(), outputs, options); }), Status::kCancelled);
  EXPECT_EQ(failure_of([&] { load({.cancel_token = &token}); }), Status::kCancelled);
}

TEST(Wrapper, ErrorsCarryTheirCodeAndMessage) {
  EXPECT_EQ(failure_of([] { twite::inspect("absent.onnx"); }, "absent.onnx"), Status::kFile);
  EXPECT_EQ(failure_of([] { load({}, "Unheard"); }, "Unheard"), Status::kUnsupported);
  EXPECT_EQ(failure_of([] { load().run(twite::Tensors()); }, "\"a\""), Status::kInvalidInput);
  EXPECT_EQ(failure_of([] { twite::Model::load({"a\0b", 3}); }, "NUL"), Status::kInvalidArgument);
}

TEST(Wrapper, AMovedFromObjectThrows) {
  std::vector<twite::Model> models;
  models.push_back(load());
  const twite::Model moved = std::move(models[0]);
  EXPECT_EQ(run(moved), (Floats{4, 2, 0}));
  EXPECT_EQ(failure_of([&] { run(models[0]); }), Status::kInvalidArgument);
}

}  // namespace
