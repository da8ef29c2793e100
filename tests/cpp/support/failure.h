// Checking that something fails, and how.
#pragma once

#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"

namespace twite::test {

// The test fails unless `body` throws a Failure with this code, whose message holds `substring`.
// The last two arguments make the report point at the caller.
void expect_failure(Code code, std::string_view substring, FunctionRef<void()> body,
                    const char* file = __builtin_FILE(), int line = __builtin_LINE());

}  // namespace twite::test
