// External weights from a resolver, a model's name, and the log.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <stdexcept>
#include <twite/twite.hpp>

#include "capi/onnx_bytes.h"
#include "support/folder.h"

namespace twite {
namespace {

// y = x + a + b, where a and b are the two halves of six floats in `location`.
std::string with_external_weights(const std::string& location) {
  using onnx_bytes::bytes;
  using onnx_bytes::number;
  const auto weight = [&](const char* name, const char* offset) {
    return bytes(5, number(1, 3) + number(2, onnx_bytes::kFloat) + bytes(8, name) +
                        bytes(13, bytes(1, "location") + bytes(2, location)) +
                        bytes(13, bytes(1, "offset") + bytes(2, offset)) + number(14, 1));
  };
  return onnx_bytes::model(onnx_bytes::node("Add", {"x", "a"}, "t") +
                           onnx_bytes::node("Add", {"t", "b"}, "y") + weight("a", "0") +
                           weight("b", "12") + onnx_bytes::input("x", onnx_bytes::kFloat, 3) +
                           onnx_bytes::output("y", onnx_bytes::kFloat, 3));
}

constexpr float kExternalWeights[] = {1, 2, 3, 10, 20, 30};

Model load_resolved(const decltype(Options::data_resolver)& resolver,
                    const std::string& location = "net.data") {
  const std::string file = with_external_weights(location);
  return Model::load_memory(file.data(), file.size(),
                            {.name = "net.onnx", .data_resolver = resolver});
}

void expect_sums(const Model& model) {
  Tensors inputs;
  const Tensors outputs = model.run(inputs.set("x", std::vector{100.F, 200.F, 300.F}, {1, 3}));
  EXPECT_EQ(outputs[0].values<float>().to_vector(), (std::vector{111.F, 222.F, 333.F}));
}

std::string failure_of(Status code, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  return "no error";
}

TEST(DataResolver, SuppliesMemoryAndIsAskedOnceForARowOfWeights) {
  std::vector<std::string> asked;
  expect_sums(load_resolved([&](const std::string& name, DataFile& file) {
    asked.push_back(name);
    file.set_memory(kExternalWeights, sizeof kExternalWeights);
  }));
  EXPECT_EQ(asked, std::vector<std::string>{"net.data"});
}

#ifndef _WIN32
TEST(DataResolver, SuppliesADescriptorAtAnOddOffset) {
  const test::TemporaryFolder folder;
  const std::string weights(reinterpret_cast<const char*>(kExternalWeights), 24);
  const std::string path = folder.write("app.apk", "odd" + weights + "more");
  expect_sums(load_resolved([&](const std::string&, DataFile& file) {
    const int fd = open(path.c_str(), O_RDONLY);
    file.set_fd(fd, 3, 24);
    close(fd);
  }));
}
#endif

TEST(DataResolver, AMissingOrShortFileIsNamed) {
  const std::string missing =
      failure_of(Status::kFile, [] { load_resolved([](const std::string&, DataFile&) {}); });
  EXPECT_TRUE(missing.starts_with("\"net.onnx\": ")) << missing;
  EXPECT_NE(missing.find("\"net.data\" is missing"), std::string::npos) << missing;

  const std::string cut = failure_of(Status::kInvalidModel, [] {
    load_resolved(
        [](const std::string&, DataFile& file) { file.set_memory(kExternalWeights, 23); });
  });
  EXPECT_NE(cut.find("\"net.data\" is truncated"), std::string::npos) << cut;
}

TEST(DataResolver, IsNeverAskedForAFileElsewhere) {
  for (const std::string& location :
       {std::string("../w"), std::string("/w"), std::string("a/../../w"), std::string("a\0b", 3)}) {
    const std::string message = failure_of(Status::kInvalidModel, [&] {
      load_resolved([](const std::string& name, DataFile&) { ADD_FAILURE() << name; }, location);
    });
    EXPECT_NE(message.find("own folder"), std::string::npos) << message;
  }
}

TEST(DataResolver, ItsExceptionComesThrough) {
  EXPECT_THROW(load_resolved([](const std::string&, DataFile&) { throw std::range_error("mine"); }),
               std::range_error);
}

TEST(DataResolver, ARefusedAnswerIsTheLoadsError) {
  const std::string file = with_external_weights("net.data");
  const auto load = [&](twite_data_resolver resolver) {
    const auto options = detail::make_options(Options());
    twite_options_set_data_resolver(options.get(), resolver, nullptr);
    twite_model* model = nullptr;
    return twite_model_load_memory(file.data(), file.size(), options.get(), &model);
  };
  EXPECT_EQ(load([](const char*, twite_data_file* answer, void*) {
              return twite_data_file_set_memory(answer, nullptr, 24);
            }),
            TWITE_ERROR_INVALID_ARGUMENT);
  EXPECT_NE(std::string(twite_last_error()).find("\"net.data\": the argument `data` is NULL"),
            std::string::npos);
  EXPECT_EQ(load([](const char*, twite_data_file*, void*) { return 1; }), TWITE_ERROR_CANCELLED);
}

class Log : public testing::Test {
 protected:
  void SetUp() override {
    const auto keep = [](twite_log_level level, const char* message, void* lines) {
      static_cast<std::vector<std::string>*>(lines)->push_back(std::to_string(level) + message);
    };
    twite_set_log_callback(keep, &lines_);
  }
  void TearDown() override {
    set_log_level(LogLevel::kOff);
    twite_set_log_callback(nullptr, nullptr);
  }

  static Model load(Backend backend) {
    const std::string file = onnx_bytes::binary("Add");
    return Model::load_memory(file.data(), file.size(),
                              {.threads = 2, .backend = backend, .name = "sum"});
  }

  std::vector<std::string> lines_;
};

TEST_F(Log, TellsOfALoadAndItsFallbackButOfNoRun) {
  set_log_level(LogLevel::kDebug);
  const Model model = load(Backend::kNnapi);
  Tensors inputs;
  inputs.set("a", std::vector<float>(3), {1, 3}).set("b", std::vector<float>(3), {1, 3});
  model.run(inputs);
  ASSERT_EQ(lines_.size(), 2U);
  EXPECT_TRUE(lines_[0].starts_with("1loaded \"sum\" in ")) << lines_[0];
  EXPECT_TRUE(lines_[0].ends_with("on cpu (" + isa() + ") with 2 threads")) << lines_[0];
  EXPECT_TRUE(lines_[1].starts_with("2\"sum\" runs on cpu, because the nnapi")) << lines_[1];
}

TEST_F(Log, KeepsToItsLevel) {
  set_log_level(LogLevel::kError);
  load(Backend::kNnapi);
  const std::string message = failure_of(Status::kFile, [] { Model::load("absent.onnx"); });
  set_log_level(LogLevel::kOff);
  failure_of(Status::kFile, [] { Model::load("absent.onnx"); });
  EXPECT_EQ(lines_, std::vector{"3" + message});
  EXPECT_EQ(twite_set_log_level(5), TWITE_ERROR_INVALID_ARGUMENT);
}

TEST_F(Log, ACallbackThatCallsTheLibraryDoesNotWaitForItself) {
  const auto load_and_leave = [](twite_log_level /*level*/, const char* /*message*/, void* calls) {
    ++*static_cast<int*>(calls);
    twite_model* model = nullptr;
    EXPECT_EQ(twite_model_load("absent.onnx", nullptr, &model), TWITE_ERROR_FILE);
    EXPECT_EQ(twite_set_log_level(TWITE_LOG_OFF), TWITE_OK);
    EXPECT_EQ(twite_set_log_callback(nullptr, nullptr), TWITE_OK);
  };
  int calls = 0;
  twite_set_log_callback(load_and_leave, &calls);
  set_log_level(LogLevel::kError);
  failure_of(Status::kFile, [] { Model::load("absent.onnx"); });
  EXPECT_EQ(calls, 1);
}

#ifndef __ANDROID__
TEST_F(Log, GoesToTheStandardErrorWithoutACallback) {
  set_log_level(LogLevel::kWarning);
  twite_set_log_callback(nullptr, nullptr);
  testing::internal::CaptureStderr();
  load(Backend::kNnapi);
  EXPECT_TRUE(testing::internal::GetCapturedStderr().starts_with("twite warning: \"sum\" runs"));
  EXPECT_TRUE(lines_.empty());
}
#endif

}  // namespace
}  // namespace twite
