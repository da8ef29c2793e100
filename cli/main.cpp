// How a failure becomes a message and an exit status.

#include <cstdio>

#include "arguments/dispatch.h"
#include "failure.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kDiffer = 3;

int report(const std::string& message, int status) {
  std::fflush(stdout);
  print("twite: " + printable_lines(message) + '\n', stderr);
  return status;
}

int exit_status_of(int argc, char** argv) {
  try {
    int status = 0;
    try {
      dispatch(argc, argv);
    } catch (const Differ&) {
      status = kDiffer;
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Failure("cannot write to the standard output");
    }
    return status;
  } catch (const UsageError& error) {
    return report(error.what() + std::string("\n  --help lists what is accepted"), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailed);
  } catch (const std::exception& error) {
    return report(error.what(), kFailed);
  }
}

}  // namespace
}  // namespace twite::cli

#ifdef _WIN32
// main would get its arguments in the system's code page, which lacks most letters.
int wmain(int argc, wchar_t** arguments) {
  std::vector<std::string> words = twite::cli::start_on_windows(argc, arguments);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  return twite::cli::exit_status_of(argc, argv.data());
}
#else
int main(int argc, char** argv) { return twite::cli::exit_status_of(argc, argv); }
#endif
