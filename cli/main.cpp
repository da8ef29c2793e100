// How a failure becomes a message and an exit status.

#include <cstdio>

#include "arguments/dispatch.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

int report(const std::string& message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "twite: %s\n", printable_lines(message).c_str());
  return status;
}

}  // namespace
}  // namespace twite::cli

int main(int argc, char** argv) {
  using namespace twite::cli;
  try {
    dispatch(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Failure("cannot write to the standard output");
    }
    return 0;
  } catch (const UsageError& error) {
    return report(error.what() + std::string("\n  --help lists what is accepted"), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}
