#include "destination.h"

#include <random>

#include "failure.h"
#include "system.h"
#include "text.h"

namespace twite::cli {

namespace fs = std::filesystem;

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code error;
  const auto whole = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(to_path(path), error), error);
  };
  return fs::equivalent(to_path(first), to_path(second), error) ||
         (whole(first) == whole(second) && !error);
}

void check_apart(const std::string& path, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    if (source.empty() || !is_same_file(path, source)) continue;
    throw Failure("writing " + quote(path) + " would replace " + quote(source) +
                  ", which this command reads: choose another name");
  }
}

void check_writable(const std::string& path) {
  std::error_code error;
  if (!to_path(path).has_filename() ||
      (fs::exists(to_path(path), error) && !fs::is_regular_file(to_path(path), error))) {
    throw Failure("cannot write " + quote(path) + ": it is a folder or a device, so name a file");
  }
  const ScratchFolder trial(path);
}

ScratchFolder::ScratchFolder(const std::string& file)
    : path_(to_path(file + format(".%08x.tmp", std::random_device()()))) {
  std::error_code error;
  if (!fs::create_directory(path_, error)) {
    throw Failure("cannot write " + quote(file) + ": " + error.message());
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code error;
  fs::remove_all(path_, error);
}

}  // namespace twite::cli
