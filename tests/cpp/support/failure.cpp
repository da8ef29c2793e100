#include "support/failure.h"

#include <gtest/gtest.h>

namespace twite::test {

void expect_failure(Code code, std::string_view substring, FunctionRef<void()> body,
                    const char* file, int line) {
  std::string outcome = "nothing failed";
  try {
    body();
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    if (failure.code() == code && message.find(substring) != std::string_view::npos) return;
    outcome = str("got code ", static_cast<int>(failure.code()), ": ", message);
  }
  ADD_FAILURE_AT(file, line) << str("expected a failure with code ", static_cast<int>(code),
                                    " that says \"", substring, "\", but ", outcome);
}

}  // namespace twite::test
