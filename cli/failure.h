#pragma once

#include <stdexcept>

namespace twite::cli {

// Ends the tool with status 1, as an error from the library does.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ends the tool with status 2: the command line is wrong, whatever is in the files.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace twite::cli
