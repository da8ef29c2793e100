#include "formats/safetensors/safetensors.h"

#include <gtest/gtest.h>

#include "support/failure.h"

namespace twite::test {
namespace {

using namespace std::string_literals;

std::string tensor_file(const std::string& header, const std::string& data = {}) {
  std::string length(8, '\0');
  for (size_t i = 0; i < 4; ++i) length[i] = static_cast<char>(header.size() >> (8 * i));
  return length + header + data;
}

safetensors::File read_tensors(const std::string& bytes) {
  return safetensors::read(copy_memory(bytes.data(), bytes.size()));
}

std::string written_tensors(const safetensors::Contents& contents) {
  std::string bytes;
  safetensors::write(contents, [&](const void* data, size_t count) {
    bytes.append(static_cast<const char*>(data), count);
  });
  return bytes;
}

constexpr const char* kOddName = "\xC3\xA9\"\\\x01";

// What safetensors 0.8.0 saves for the tensors of the next two tests.
std::string file_of_the_package() {
  return tensor_file(
      R"({"__metadata__":{"k":"v"},"step":{"dtype":"I64","shape":[],"data_offsets":[0,8]},)"
      R"("w":{"dtype":"F32","shape":[1,2],"data_offsets":[8,16]},)"
      R"("none":{"dtype":"F16","shape":[0,2],"data_offsets":[16,16]},")"
      "\xC3\xA9"
      R"(\"\\\u0001":{"dtype":"U8","shape":[3],"data_offsets":[16,19]}}  )",
      "\x05\0\0\0\0\0\0\0\0\0\x80?\0\0\0\xC0\x07\x08\x09"s);
}

TEST(Safetensors, WritesTheBytesThatThePackageDoes) {
  const float w[] = {1, -2};
  const uint8_t odd[] = {7, 8, 9};
  const int64_t step = 5;
  const safetensors::Contents contents{{{"w", DType::kF32, {1, 2}, w},
                                        {kOddName, DType::kU8, {3}, odd},
                                        {"step", DType::kI64, {}, &step},
                                        {"none", DType::kF16, {0, 2}, nullptr}},
                                       {{"k", "v"}}};
  EXPECT_EQ(written_tensors(contents), file_of_the_package());
}

TEST(Safetensors, ReadsWhatThePackageWrites) {
  const safetensors::File file = read_tensors(file_of_the_package());
  EXPECT_EQ(file.metadata, (std::map<std::string, std::string>{{"k", "v"}}));
  ASSERT_EQ(file.tensors.size(), 4U);
  EXPECT_EQ(file.tensors.at("w")->load().to_floats(), (std::vector<double>{1, -2}));
  EXPECT_EQ(file.tensors.at(kOddName)->load().to_ints(), (std::vector<int64_t>{7, 8, 9}));
  EXPECT_EQ(file.tensors.at("step")->load().to_ints(), std::vector<int64_t>{5});
  EXPECT_EQ(file.tensors.at("none")->shape(), (Dims{0, 2}));
  EXPECT_TRUE(read_tensors(written_tensors({})).tensors.empty());
}

TEST(Safetensors, RefusesToWriteWhatItCannotHold) {
  const uint8_t byte = 0;
  const auto write = [&](const std::string& second, DType dtype = DType::kU8) {
    written_tensors({{{"a", DType::kU8, {}, &byte}, {second, dtype, {}, &byte}}});
  };
  expect_failure(Code::kInvalidArgument, "two tensors have the name \"a\"", [&] { write("a"); });
  expect_failure(Code::kInvalidArgument, "reserves", [&] { write("__metadata__"); });
  expect_failure(Code::kInvalidArgument, "not UTF-8", [&] { write("\xFF"); });
  expect_failure(Code::kUnsupported, "int4", [&] { write("b", DType::kI4); });
}

TEST(Safetensors, SaysWhatIsWrongWithAFile) {
  const auto entry = [](const char* name, const char* shape, const char* offsets) {
    return str('"', name, R"(":{"dtype":"U8","shape":)", shape, R"(,"data_offsets":)", offsets,
               '}');
  };
  const auto file = [](const std::string& members) {
    return tensor_file('{' + members + '}', "1234");
  };
  const std::string first = entry("a", "[2]", "[0,2]") + ',';
  const std::pair<std::string, const char*> cases[] = {
      {"", "is empty"},
      {"PK\x03\x04 and so on", "is not a safetensors file"},
      {tensor_file("[]"), "is not a safetensors file"},
      {file("\"a\":"), "JSON is damaged"},
      {file(first + entry("a", "[2]", "[2,4]")), "lists \"a\" twice"},
      {file(first + entry("b", "[3]", "[1,4]")), "\"b\" starts at 1"},
      {file(first + entry("b", "[1]", "[3,4]")), "\"b\" starts at 3"},
      {file(entry("a", "[3]", "[0,4]")), "takes 3 bytes"},
      {file(entry("a", "[4]", "[-1,3]")), "offsets are -1 and 3"},
      {file(entry("a", "[4]", "[4,0]")), "offsets are 4 and 0"},
      {file(entry("a", "[4]", "[0]")), "1 offsets"},
      {file(entry("a", "[-4]", "[0,4]")), "negative"},
      {file(entry("a", "[4294967296,4294967296]", "[0,0]")), "too many elements"},
      {file(entry("a", "[9223372036854775807]", "[0,9223372036854775807]")), "cut short"},
      {file(entry("a", "[3]", "[0,3]")), "is damaged: it has"},
      {file(entry("\xFF", "[4]", "[0,4]")), "not UTF-8"},
      {file(R"("a":{"dtype":"F8_E4M3"})"), "no element type \"F8_E4M3\""},
      {file(R"("a":{"dtype":"U8"})"), "lacks \"shape\""},
      {file(R"("__metadata__":{"k":1})"), "not a text"},
  };
  for (const auto& each : cases) {
    expect_failure(Code::kInvalidModel, each.second, [&] { read_tensors(each.first); });
  }
}

TEST(Safetensors, NoticesEveryCutAndSurvivesEveryChangedByte) {
  const std::string whole = file_of_the_package();
  for (size_t size = 1; size < whole.size(); ++size) {
    expect_failure(Code::kInvalidModel, "cut short", [&] { read_tensors(whole.substr(0, size)); });
    for (const char letter : {'\0', '9', '"', '\xFF'}) {
      std::string changed = whole;
      changed[size] = letter;
      try {
        for (const auto& [name, tensor] : read_tensors(changed).tensors) tensor->load();
      } catch (const Failure& failure) {
        EXPECT_EQ(failure.code(), Code::kInvalidModel) << failure.what();
      }
    }
  }
}

}  // namespace
}  // namespace twite::test
