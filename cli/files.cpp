#include "files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <set>

#include "failure.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void fail(const char* verb, const std::string& path, std::error_code error) {
  throw Failure(format("cannot %s %s: %s", verb, quote(path).c_str(), error.message().c_str()));
}

std::error_code write_and_sync(std::FILE* file, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file) != 1) return last_error();
  }
  if (std::fflush(file) != 0 || !sync_to_disk(file)) return last_error();
  return {};
}

// Windows opens a device for these, whatever the extension.
bool is_device_name(const std::string& name) {
  const std::string stem = lower_case(name.substr(0, name.find('.')));
  const bool numbered = stem.size() == 4 && stem[3] >= '0' && stem[3] <= '9';
  return stem == "con" || stem == "prn" || stem == "aux" || stem == "nul" ||
         (numbered && (stem.starts_with("com") || stem.starts_with("lpt")));
}

std::string safe_file_name(const std::string& name) {
  constexpr size_t kLongest = 128;
  std::string safe = name.empty() ? "output" : name.substr(0, kLongest);
  for (char& c : safe) {
    const bool alphanumeric =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!alphanumeric && c != '.' && c != '-') c = '_';
  }
  if (safe[0] == '.' || safe[0] == '-') safe[0] = '_';
  return is_device_name(safe) ? '_' + safe : safe;
}

}  // namespace

std::string read_file(const std::string& path, bool (*is_wanted)(std::string_view start)) {
  constexpr size_t kBlock = 1 << 16;
  const File file(open_to_read(path));
  if (!file) fail("read", path, last_error());
  std::string bytes;
  for (size_t got = kBlock; got == kBlock;) {
    const size_t held = bytes.size();
    bytes.resize(held + kBlock);
    got = std::fread(&bytes[held], 1, kBlock, file.get());
    if (std::ferror(file.get()) != 0) fail("read", path, last_error());
    bytes.resize(held + got);
    if (held == 0 && !is_wanted(bytes)) break;
  }
  return bytes;
}

void create_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(to_path(path), error);
  if (error) fail("create the folder", path, error);
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  const std::string temporary = path + format(".%08x.tmp", std::random_device()());
  File file(open_new(temporary));
  if (!file) fail("write", path, last_error());
  std::error_code error = write_and_sync(file.get(), parts);
  file.reset();
  if (!error) std::filesystem::rename(to_path(temporary), to_path(path), error);
  if (error) {
    std::error_code ignored;
    std::filesystem::remove(to_path(temporary), ignored);
    fail("write", path, error);
  }
}

std::vector<std::string> safe_file_names(const std::vector<std::string>& names) {
  std::vector<std::string> files(names.size());
  std::set<std::string> taken;
  const auto claim = [&](const std::string& name) { return taken.insert(lower_case(name)).second; };
  // A name that needs no change keeps its file, wherever it comes in the list.
  for (size_t i = 0; i < names.size(); ++i) {
    if (safe_file_name(names[i]) == names[i] && claim(names[i])) files[i] = names[i];
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!files[i].empty()) continue;
    const std::string stem = safe_file_name(names[i]);
    files[i] = stem;
    for (int copy = 2; !claim(files[i]); ++copy) files[i] = stem + '-' + std::to_string(copy);
  }
  return files;
}

}  // namespace twite::cli
