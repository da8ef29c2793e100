// Limits through the public interface. tests/python/test_limits.py has the files that pass them.

#include <gtest/gtest.h>

#include <functional>
#include <twite/twite.hpp>

#include "capi/onnx_bytes.h"

namespace twite {
namespace {

class PublicLimits : public testing::Test {
 protected:
  void TearDown() override {
    for (twite_limit limit = 0; limit <= TWITE_LIMIT_LOOP_TRIPS; ++limit) twite_set_limit(limit, 0);
  }

  static Model load(const std::string& file) {
    return Model::load_memory(file.data(), file.size());
  }

  static void expect_refusal(const std::string& words, const std::function<void()>& call) {
    try {
      call();
      ADD_FAILURE() << "no refusal with " << words;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Status::kLimitExceeded);
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
  }
};

TEST_F(PublicLimits, ALoadIsRefusedUntilTheDefaultIsRestored) {
  const std::string file = onnx_bytes::perceptron(4, 2);
  for (const std::string name : {"file_size", "structure_size", "nodes", "rank"}) {
    const Limit limit = limit_from_name(name);
    const uint64_t usual = get_limit(limit);
    set_limit(limit, 1);
    EXPECT_EQ(get_limit(limit), 1U);
    expect_refusal("--limit " + name + "=N", [&] { load(file); });
    set_limit(limit, 0);
    EXPECT_EQ(get_limit(limit), usual);
    EXPECT_NO_THROW(load(file));
  }
}

TEST_F(PublicLimits, TooManyTripsFailOnlyThatCall) {
  const Model model = load(onnx_bytes::idle_loop());
  const std::vector x{1.F, 2.F, 3.F};
  const auto run = [&](int64_t trips) {
    Tensors inputs;
    return model.run(inputs.set("x", x, {1, 3}).set("trips", std::vector{trips}, {}));
  };
  expect_refusal("more than 4000000 trips", [&] { run(INT64_MAX); });
  set_limit(Limit::kLoopTrips, 5);
  expect_refusal("more than 5 trips", [&] { run(6); });
  const Tensors outputs = run(5);
  EXPECT_EQ(outputs[0].values<float>().to_vector(), x);
}

TEST_F(PublicLimits, WrongArgumentsChangeNothing) {
  uint64_t value = 0;
  twite_limit limit = 0;
  for (const twite_status status :
       {twite_set_limit(-1, 1), twite_set_limit(TWITE_LIMIT_LOOP_TRIPS + 1, 1),
        twite_set_limit(TWITE_LIMIT_RANK, 13), twite_set_limit(TWITE_LIMIT_MEMORY, UINT64_MAX),
        twite_get_limit(-1, &value), twite_get_limit(TWITE_LIMIT_RANK, nullptr),
        twite_limit_from_name("knots", &limit), twite_limit_from_name(nullptr, &limit),
        twite_limit_from_name("rank", nullptr)}) {
    EXPECT_EQ(status, TWITE_ERROR_INVALID_ARGUMENT);
  }
  EXPECT_EQ(get_limit(Limit::kRank), 12U);
}

}  // namespace
}  // namespace twite
