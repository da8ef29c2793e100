#include "model_paths.h"

#include "system.h"
#include "text.h"

namespace twite::cli {

Model ModelPaths::load(const Options& options) const {
  return second.empty() ? Model::load(first, options) : Model::load_pair(first, second, options);
}

std::vector<std::string> ModelPaths::files() const {
  std::vector<std::string> all = {first};
  if (!second.empty()) all.push_back(second);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(to_path(first), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string path = entry->path().string();
    if (lower_case(path).ends_with(".pb")) all.push_back(path);
  }
  return all;
}

bool ModelPaths::may_be_pair() const {
  const auto may_be_net = [](const std::string& path) {
    if (lower_case(path).ends_with(".pb")) return true;
    std::error_code error;
    std::FILE* file =
        std::filesystem::is_regular_file(to_path(path), error) ? open_to_read(path) : nullptr;
    if (file == nullptr) return false;
    const int tag = std::fgetc(file);  // Of a net's name, or of its first operator.
    static_cast<void>(std::fclose(file));
    return tag == 0x0A || tag == 0x12;
  };
  return may_be_net(first) && may_be_net(second);
}

}  // namespace twite::cli
