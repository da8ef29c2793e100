#pragma once

#include <stdexcept>
#include <string>

#include "text.h"

namespace twite::cli {

// Ends the tool with status 1, as an error from the library does.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ends the tool with status 2: the command line is wrong, whatever is in the files.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ends the tool with status 3 and no message: two models part, and the report has said where.
struct Differ {};

// Does `work`, and puts the file's name before any failure.
template <typename Work>
auto about_file(const std::string& path, Work work) {
  try {
    return work();
  } catch (const Failure& failure) {
    throw Failure(quote(path) + ": " + failure.what());
  }
}

}  // namespace twite::cli
