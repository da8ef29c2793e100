#include "capi/plain_c.h"

#include <gtest/gtest.h>

#include <thread>

#include "capi/onnx_bytes.h"
#include "twite/twite.h"

void plain_c_check(int holds, const char* condition, const char* file, int line) {
  if (holds != 0) return;
  ADD_FAILURE_AT(file, line) << condition << "\nthe last error: " << twite_last_error();
}

namespace {

TEST(PlainC, EachBadFileHasItsOwnError) {
  const std::string file = onnx_bytes::binary("Sub");
  const std::string unsupported = onnx_bytes::binary("Unheard");
  plain_c_load_errors(file.data(), file.size(), unsupported.data(), unsupported.size());
}

TEST(PlainC, EachBadCallHasItsOwnError) {
  const std::string file = onnx_bytes::binary("Sub");
  plain_c_run_errors(file.data(), file.size());
}

TEST(PlainC, BadTensorsAreRefused) { plain_c_tensor_errors(); }

TEST(PlainC, BadOptionsAreRefused) { plain_c_option_errors(); }

TEST(PlainC, ALineIsFitted) { plain_c_training(); }

TEST(PlainC, BadCallsOfATrainerAreRefused) { plain_c_trainer_errors(); }

TEST(PlainC, BadOptionsOfATrainerAreRefused) { plain_c_trainer_option_errors(); }

TEST(PlainC, EachThreadHasItsOwnMessage) {
  ASSERT_NE(twite_tensors_clear(nullptr), TWITE_OK);
  std::thread([] {
    EXPECT_STREQ(twite_last_error(), "");
    EXPECT_NE(twite_options_create(nullptr), TWITE_OK);
  }).join();
  EXPECT_STREQ(twite_last_error(), "the argument `tensors` is NULL");
}

}  // namespace
