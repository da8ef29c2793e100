#include "state_folder.h"

#include <filesystem>

#include "failure.h"
#include "files.h"
#include "npy.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

std::vector<std::string> state_paths(const std::string& folder, const State& state) {
  std::vector<std::string> names;
  for (const Spec& spec : state.specs()) names.push_back(spec.name);
  std::vector<std::string> paths = safe_file_names(names);
  for (std::string& path : paths) path = (to_path(folder) / to_path(path + ".npy")).string();
  return paths;
}

}  // namespace

Tensors load_state(const std::string& folder, State& state) {
  const std::vector<std::string> paths = state_paths(folder, state);
  Tensors tensors;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!std::filesystem::exists(to_path(paths[i]))) continue;
    std::string bytes = read_file(paths[i], is_npy);
    try {
      if (!is_npy(bytes)) throw Failure("it is not a .npy array");
      const Array array = parse_npy(std::move(bytes));
      tensors.set(state.specs()[i].name, array.dtype, array.shape, array.bytes.data(),
                  array.bytes.size());
    } catch (const std::runtime_error& error) {
      throw Failure(quote(paths[i]) + ": " + error.what());
    }
  }
  state.set(tensors);
  return tensors;
}

void save_state(const std::string& folder, const State& state) {
  const std::vector<std::string> paths = state_paths(folder, state);
  const Tensors tensors = state.get();
  create_folder(folder);
  for (size_t i = 0; i < paths.size(); ++i) write_npy(paths[i], tensors[i]);
}

}  // namespace twite::cli
